#include <algorithm>
#include <cmath>

#include "emulator/hgcal_encoder.hpp"
#include "emulator/scene.hpp"
#include "reco/hgcal/uncalibrated.hpp"

namespace trigfarm::emulator {
namespace {

using namespace hgcal;

constexpr double timed_above_mip = 8;
constexpr double tot_above_counts = 800;

u32 ten_bits(double value) { return static_cast<u32>(std::clamp(std::round(value), 0.0, 1023.0)); }

double draw_mips(Random& random) { return 0.5 + std::exp(1.4 * random.gauss()); }

/// The chance that a cell of a module is sent. It falls with the distance from the beam, and in the hadronic part.
double hit_chance(const Module& module, const Model& model) {
  const auto coordinate = [](u32 field) { return (bit(field, 4) ? -1.0 : 1.0) * bits<3, 0>(field); };
  const double u = coordinate(bits<14, 10>(module.base_id));
  const double v = coordinate(bits<19, 15>(module.base_id));
  const double radius_squared = module.response.is_tile != 0 ? 100 : std::max((u * u) + (v * v) - (u * v), 1.0);
  const double depth = std::exp(std::min(26.0 - module.response.layer, 0.0) / 5);
  return std::min(model.occupancy * std::min(1.5 / std::pow(radius_squared, 0.8) * depth, 0.7), 1.0);
}

/// The time over threshold that reads as `counts`, or the nearest that there is.
double tot_of(double counts, const ChannelConstants& channel) {
  const double linear = (counts / channel.tot_to_adc) + channel.tot_ped;
  if (linear > channel.tot_lin || channel.tot_p2 <= 0) return linear;
  const double root = std::sqrt(
      std::max((double{channel.tot_p1} * channel.tot_p1) - (4 * channel.tot_p2 * (channel.tot_p0 - counts)), 0.0));
  return std::min<double>((root - channel.tot_p1) / (2 * channel.tot_p2), std::floor(channel.tot_lin));
}

Digi digitise(double mips, double time, const ChannelConstants& channel, u32 common_mode, Scene& scene) {
  const double counts = mips / channel.mips_scale;
  const double base = channel.adc_ped + (channel.cm_slope * (0.5 * common_mode - channel.cm_ped));
  Digi digi{.if_adcm1 = scene.model.pedestals || scene.random.chance(0.4) ? ~0U : 0};
  digi.adcm1 = ten_bits(scene.random.gauss(base, channel.noise));
  const double leak = digi.if_adcm1 != 0 ? channel.bxm1_slope * (digi.adcm1 - base) : 0;
  digi.adc = ten_bits(scene.random.gauss(base + counts + leak, channel.noise));
  if (counts > tot_above_counts) {
    digi.tctp = 3;
    digi.tot = static_cast<u32>(std::clamp(std::round(tot_of(counts, channel)), 0.0, 4092.0));
  }
  if (mips > timed_above_mip) {
    const auto& [constant, slope, start] = channel.time_walk;
    const double walk = mips > start ? constant + (slope * std::log(mips - start)) : 0;
    digi.toa = std::max(ten_bits((time / ns_per_toa_count) + walk), 1U);
  }
  return digi;
}

ByteVector make_packet(const Constants& constants, const Module& module, Scene& scene) {
  // For a module that has no constants yet.
  constexpr ChannelConstants typical{
      .adc_ped = 120, .noise = 1.5, .cm_ped = 100, .cm_slope = 0.25, .mips_scale = 0.083, .tot_to_adc = 11};
  const double chance = hit_chance(module, scene.model);
  std::vector<ErxData> parts;
  u32 characterised = 0;
  for (u32 left = module.enabled_erx; left != 0; left &= left - 1) {
    const u32 first = lowest_bit(left) * channels_per_erx;
    const auto constants_of = [&](u32 index) {
      const bool known =
          module.first_channel != Module::none && constants.channels[module.first_channel + index].mips_scale > 0;
      return known ? constants.channels[module.first_channel + index] : typical;
    };
    if (bit(module.characterised_erx, lowest_bit(left))) characterised |= 1U << parts.size();
    ErxData& part = parts.emplace_back();
    for (u32& sample : part.common_mode) sample = ten_bits(scene.random.gauss(constants_of(first).cm_ped, 3));
    for (u32 channel = 0; channel < channels_per_erx; ++channel) {
      const Cell& cell = constants.cells[constants.boards[module.board].first_cell + first + channel];
      if (!scene.model.pedestals && (cell.kind == CellKind::no_hits || !scene.random.chance(chance))) continue;
      const double mips = scene.model.pedestals ? 0 : draw_mips(scene.random);
      const double time = scene.random.gauss(10, 1);
      part.digis[channel] =
          digitise(mips, time, constants_of(first + channel), part.common_mode[0] + part.common_mode[1], scene);
      if (mips > 0)
        scene.deposits.push_back(
            {module.base_id + cell.id_part, mips * module.response.scale / module.response.cce, time});
    }
  }
  return encode_packet(parts, module.marker, scene.model.pedestals, characterised);
}

ByteVector make_raw_payload(const Constants& constants, const Fed& fed, Scene& scene) {
  ByteVector payload;
  u32 module = fed.first_module;
  for (const u16 slots : std::span{fed.block_slots}.first(fed.blocks)) {
    append(payload, capture_block_header(fed.block_marker, slots));
    for (u32 left = count_bits(slots); left > 0; --left)
      append_bytes(payload, make_packet(constants, constants.modules[module++], scene));
  }
  return payload;
}

ByteVector make_uncalibrated_payload(const Constants& constants, Scene& scene) {
  const auto count = static_cast<u32>(scene.model.pedestals ? 0 : 870 * scene.model.occupancy);
  const u32 offset = constants.parameters.layer_offset;
  ByteVector payload;
  append(payload, UncalibratedHeader{UncalibratedHeader::right_magic, 1, sizeof(UncalibratedHit), count, 0});
  for (u32 hit = 0; hit < count; ++hit) {
    const u32 layer = 1 + scene.random.below(std::max<std::size_t>(constants.layer_weights.size(), 2) - 1);
    const u32 field = bits<4, 0>(layer > offset ? layer - offset : layer);
    const u32 silicon = ((layer > offset ? 9U : 8U) << 28) | (scene.random.below(4) << 26) | (field << 20) |
                        scene.random.below(1U << 20);
    const u32 tile = (10U << 28) | (field << 17) | scene.random.below(1U << 17);
    const auto mips = static_cast<float>(draw_mips(scene.random));
    append(payload, UncalibratedHit{
                        .det_id = layer > offset && scene.random.chance(0.2) ? tile : silicon,
                        .amplitude = mips,
                        .jitter = mips > timed_above_mip ? static_cast<float>(scene.random.gauss(0, 0.1)) : no_time});
  }
  return payload;
}

}  // namespace

void add_hgcal_fragments(const Calibration& calibration, Scene& scene) {
  constexpr std::size_t endcap_feds = 326;
  constexpr u32 first_free_fed = 3000;
  const auto& constants = std::any_cast<const Constants&>(calibration.constants);
  const std::size_t feds = calibration.takes_other_feds ? endcap_feds : calibration.feds.size();
  for (u32 unit = 0; unit < std::min(feds, scene.model.feds); ++unit) {
    append_rocket_fragment(
        scene.payload, calibration.takes_other_feds ? first_free_fed + unit : calibration.feds[unit], scene.trigger,
        constants.parameters.takes_uncalibrated ? make_uncalibrated_payload(constants, scene)
                                                : make_raw_payload(constants, constants.feds[unit], scene));
  }
}

}  // namespace trigfarm::emulator
