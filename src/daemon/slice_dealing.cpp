#include "daemon/slice_dealing.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "common/checksum.hpp"

namespace trigfarm {
namespace {

/// From 0 to 1, exclusive. Nodes of different builds must agree on it, so it is no std::hash.
double lot(const std::string& node, u16 slice) {
  return (std::stod("0x" + sha256(bytes_of(node + '/' + std::to_string(slice))).substr(0, 12)) + 0.5) / 0x1p48;
}

}  // namespace

std::map<std::string, std::set<u16>> deal_slices(const std::map<std::string, double>& weights, u16 slices) {
  struct Bid {
    double cost;
    u16 slice;
    const std::string* node;
  };
  double total = 0;
  std::vector<Bid> bids;
  std::map<std::string, std::set<u16>> dealt;
  for (const auto& [node, weight] : weights) {
    total += weight;
    dealt[node] = {};
    for (u16 slice = 0; slice < slices && weight > 0; ++slice)
      bids.push_back({lot(node, slice) / weight, slice, &node});
  }
  if (bids.empty()) return dealt;
  std::ranges::stable_sort(bids, {}, &Bid::cost);

  // Each node takes the whole part of its share. The slices left over go to the first that want one more.
  const auto share = [&](const std::string& node) { return slices * weights.at(node) / total; };
  double left_over = slices;
  for (const auto& [node, weight] : weights) left_over -= std::floor(share(node));
  std::vector<bool> taken(slices);
  for (const Bid& bid : bids) {
    std::set<u16>& own = dealt[*bid.node];
    const auto held = static_cast<double>(own.size());
    const bool is_extra = held >= std::floor(share(*bid.node));
    if (taken[bid.slice] || held >= share(*bid.node) || (is_extra && left_over < 1)) continue;
    if (is_extra) --left_over;
    taken[bid.slice] = true;
    own.insert(bid.slice);
  }
  return dealt;
}

}  // namespace trigfarm
