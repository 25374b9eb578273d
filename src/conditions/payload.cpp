#include "conditions/payload.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

namespace trigfarm {
namespace {

using Cells = std::vector<std::string>;
using Decoder = void (*)(Archive&, const PayloadVisitor&);

constexpr u32 strips_per_module = 768;
constexpr u32 barrel_crystals = 61'200;

template <typename... Values>
Cells cells(const Values&... values) {
  return {fmt::to_string(values)...};
}

/// A module's share of a payload's data.
struct Range {
  u32 det_id = 0;
  u32 begin = 0;
  u32 end = 0;
};

std::vector<Range> checked(const Archive& archive, std::vector<Range> ranges, std::size_t data_size) {
  std::ranges::sort(ranges, {}, &Range::det_id);
  std::size_t total = 0;
  for (const Range& range : ranges) {
    if (range.begin > range.end || range.end > data_size) {
      archive.refuse(fmt::format("the range of module {} lies outside its data", range.det_id));
    }
    total += range.end - range.begin;
  }
  if (const auto twice = std::ranges::adjacent_find(ranges, {}, &Range::det_id); twice != ranges.end()) {
    archive.refuse(fmt::format("module {} is indexed twice", twice->det_id));
  }
  // Modules may share data, but none owns more than the noise of 768 strips, so decoding stays linear.
  if (total > data_size + (864 * ranges.size())) archive.refuse("the modules' ranges overlap beyond reason");
  return ranges;
}

std::vector<Range> read_index(Archive& archive, std::size_t data_size) {
  archive.enter("vector<DetRegistry>");
  std::vector<Range> ranges(archive.count());
  for (Range& range : ranges) {
    archive.enter("DetRegistry");
    range = {archive.number<u32>(), archive.number<u32>(), archive.number<u32>()};
  }
  return checked(archive, std::move(ranges), data_size);
}

void decode_gain(Archive& archive, const PayloadVisitor& visit) {
  const auto gains = archive.numbers<u32>();
  const auto ids = archive.numbers<u32>();
  const auto begins = archive.numbers<u32>();
  const auto ends = archive.numbers<u32>();
  if (begins.size() != ids.size() || ends.size() != ids.size()) archive.refuse("the index vectors differ in length");
  std::vector<Range> ranges(ids.size());
  for (std::size_t index = 0; index < ids.size(); ++index) ranges[index] = {ids[index], begins[index], ends[index]};
  for (const Range& range : checked(archive, std::move(ranges), gains.size())) {
    for (u32 apv = 0; apv < range.end - range.begin; ++apv) {
      visit("gain", cells(range.det_id, apv, std::bit_cast<float>(gains[range.begin + apv])));
    }
  }
}

void decode_bad_strips(Archive& archive, const PayloadVisitor& visit) {
  const auto words = archive.numbers<u32>();
  for (const Range& range : read_index(archive, words.size())) {
    for (const u32 word : std::span{words}.subspan(range.begin, range.end - range.begin)) {
      const u32 first = bits<31, 22>(word);
      const u32 end = std::min(first + bits<21, 12>(word), strips_per_module);
      if (first < end) visit("bad_strips", cells(range.det_id, first, end - first));
    }
  }
}

void decode_noise(Archive& archive, const PayloadVisitor& visit) {
  constexpr u32 bytes_per_apv = 144;
  const auto data = archive.numbers<u8>();
  for (const Range& range : read_index(archive, data.size())) {
    for (u32 apv = 0; apv < (range.end - range.begin) / bytes_per_apv; ++apv) {
      std::array<u32, 128> tenths{};
      for (u32 strip = 0; strip < tenths.size(); ++strip) {  // The module is one big-endian integer, 9 bits a strip.
        const u32 low_byte = range.end - 1 - (apv * bytes_per_apv) - (9 * strip / 8);
        tenths[strip] = bits<8, 0>(((u32{data[low_byte - 1]} << 8) | data[low_byte]) >> (9 * strip % 8));
      }
      visit("noise", cells(range.det_id, apv, fmt::format("{}", fmt::join(tenths, " "))));
    }
  }
}

struct Link {
  u16 apv0 = 0;
  u16 apv1 = 0;
  u32 det_id = 0;
  u16 pairs = 0;
  u16 fed = 0;
  u16 channel = 0;

  /// From the chips' I2C addresses; -1 if the link is not usable.
  [[nodiscard]] int pair() const {
    if (fed == 0xFFFF || channel == 0xFFFF || det_id == 0 || det_id == 0xFFFF'FFFF) return -1;
    if (pairs != 2 && pairs != 3) return -1;
    for (int position = 0; position < pairs; ++position) {
      const int address = 32 + (position * (pairs == 2 ? 4 : 2));
      if (apv0 == address || apv1 == address + 1) return position;
    }
    return -1;
  }
};

std::vector<Link> read_links(Archive& archive) {
  const auto skip_u16 = [&](int count) {
    while (count-- > 0) archive.number<u16>();
  };
  archive.enter("vector<FedChannelConnection>");
  std::vector<Link> links(archive.count());
  for (Link& link : links) {
    archive.enter("FedChannelConnection");
    skip_u16(5);  // Control addresses.
    link.apv0 = archive.number<u16>();
    link.apv1 = archive.number<u16>();
    archive.number<u32>();  // DCU id.
    link.det_id = archive.number<u32>();
    link.pairs = archive.number<u16>();
    skip_u16(2);  // Crate and slot.
    link.fed = archive.number<u16>();
    link.channel = archive.number<u16>();
    skip_u16(1);  // Fibre length.
    for (int flag = 0; flag < 4; ++flag) archive.skip_bool();
  }
  return links;
}

void decode_cabling(Archive& archive, const PayloadVisitor& visit) {
  archive.numbers<u16>();
  archive.enter("vector<pair>");
  for (std::size_t left = archive.count(); left > 0; --left) {
    archive.enter("pair");
    archive.number<u32>();
    archive.number<u32>();
  }
  std::map<u32, u32> lacking_pairs;
  for (const Link& link : read_links(archive)) {
    if (link.pair() < 0) continue;
    visit("cabling", cells(link.det_id, link.pair(), link.fed, link.channel));
    lacking_pairs.emplace(link.det_id, (1U << link.pairs) - 1).first->second &= ~(1U << link.pair());
  }
  read_links(archive);  // Detected, and undetected, devices.
  read_links(archive);
  for (const auto& [det_id, lacking] : lacking_pairs) {
    for (u32 pair = 0; pair < 3; ++pair) {
      if (bit(lacking, pair)) visit("bad_strips", cells(det_id, 256 * pair, 256));
    }
  }
}

u32 crystal_of_item(u32 item) {
  const u32 ring = item / 360;
  const u32 side_and_ieta = ring < 85 ? (85 - ring) << 9 : (1U << 16) | ((ring - 84) << 9);
  return 0x3200'0000U | side_and_ieta | ((item % 360) + 1);
}

/// An item is a class of `Members` numbers, or a plain float if there are none.
template <typename Member, unsigned Members>
void decode_container(Archive& archive, const PayloadVisitor& visit) {
  const auto read_item = [&](Cells& row) {
    if (Members > 0) archive.enter("item");
    for (unsigned member = 0; member < std::max(Members, 1U); ++member) {
      if constexpr (std::is_same_v<Member, float>) {
        row.push_back(fmt::to_string(archive.real()));
      } else {
        row.push_back(fmt::to_string(archive.number<Member>()));
      }
    }
  };
  const auto count_items = [&](std::string_view part) {
    archive.enter(part);
    if (Members > 0) archive.enter("vector<item>");
    return archive.count();
  };
  if (const std::size_t items = count_items("barrel"); items != barrel_crystals) {
    archive.refuse(fmt::format("the barrel has {} items, not {}", items, barrel_crystals));
  }
  Cells row;
  for (u32 item = 0; item < barrel_crystals; ++item) {
    row.assign(1, fmt::to_string(crystal_of_item(item)));
    read_item(row);
    visit("barrel", row);
  }
  const std::size_t endcap_items = count_items("endcap");
  for (std::size_t item = 0; item < endcap_items; ++item) {
    row.clear();
    read_item(row);
  }
  visit("endcap", cells(endcap_items));
}

void decode_laser(Archive& archive, const PayloadVisitor& visit) {
  constexpr std::size_t barrel_regions = 72;
  archive.enter("container");
  decode_container<float, 3>(archive, visit);
  const auto seconds = [&] {
    archive.enter("Timestamp");
    return archive.number<u64>() >> 32;
  };
  archive.enter("vector<times>");
  const std::size_t regions = archive.count();
  for (std::size_t region = 1; region <= regions; ++region) {
    archive.enter("times");
    const std::array times{seconds(), seconds(), seconds()};
    if (region <= barrel_regions) visit("times", cells(region, times[0], times[1], times[2]));
  }
}

void decode_constant(Archive& archive, const PayloadVisitor& visit) {
  const std::array values{archive.real(), archive.real()};
  visit("values", cells(values[0], values[1]));
}

const std::map<std::string_view, Decoder>& decoders() {
  static const std::map<std::string_view, Decoder> by_type{
      {"SiStripApvGain", decode_gain},
      {"SiStripBadStrip", decode_bad_strips},
      {"SiStripNoises", decode_noise},
      {"SiStripFedCabling", decode_cabling},
      {"EcalCondObjectContainer<float>", decode_container<float, 0>},
      {"EcalCondObjectContainer<EcalChannelStatusCode>", decode_container<u16, 1>},
      {"EcalCondObjectContainer<EcalTPGPedestal>", decode_container<u32, 3>},
      {"EcalCondObjectContainer<EcalTPGLinearizationConstant>", decode_container<u32, 6>},
      {"EcalADCToGeVConstant", decode_constant},
      {"EcalTimeOffsetConstant", decode_constant},
      {"EcalLaserAPDPNRatios", decode_laser},
      {"EcalTimeDependentCorrections", decode_laser},
  };
  return by_type;
}

}  // namespace

bool is_supported_payload(std::string_view type) { return decoders().contains(type); }

void decode_payload(std::string_view type, Archive& archive, const PayloadVisitor& visit) {
  if (!is_supported_payload(type)) archive.refuse("payloads of this class cannot be decoded");
  archive.enter("payload");
  decoders().at(type)(archive, visit);
  archive.expect_end();
}

}  // namespace trigfarm
