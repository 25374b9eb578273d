#pragma once

#include <functional>
#include <string>
#include <vector>

#include "conditions/archive.hpp"

namespace trigfarm {

/// Gets each row of a payload, as the text that a CSV file would hold.
using PayloadVisitor = std::function<void(std::string_view table, const std::vector<std::string>& cells)>;

/// Decodes a whole CondDB payload of the C++ class `type`, or throws. The tables are:
///
///   cabling, noise, gain, bad_strips   as the strips' CSV files
///   barrel (det_id, members...)        of an ECAL container; endcap (items) only counts the rest
///   times (region, three times)        of the laser classes
///   values (barrel, endcap)            of the ECAL constants
void decode_payload(std::string_view type, Archive& archive, const PayloadVisitor& visit);

bool is_supported_payload(std::string_view type);

}  // namespace trigfarm
