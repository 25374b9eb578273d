#pragma once

#include "results/batch_reader.hpp"

namespace trigfarm {

/// Says how the faults or detector rows of two events differ, if they do. Floats may differ by what two correct maths
/// libraries would: 1e-5 of their size, or 1e-4.
std::optional<std::string> first_difference(const BatchReader& one, std::size_t row, const BatchReader& other,
                                            std::size_t other_row);

}  // namespace trigfarm
