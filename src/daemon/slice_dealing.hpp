#pragma once

#include <map>
#include <set>
#include <string>

#include "common/bytes.hpp"

namespace trigfarm {

/// Deals slices to nodes in proportion to their weights, to within one. Every node that sees the same members finds the
/// same answer, and a change of members moves few slices: each goes to the node with room that it ranks highest.
std::map<std::string, std::set<u16>> deal_slices(const std::map<std::string, double>& weights, u16 slices);

}  // namespace trigfarm
