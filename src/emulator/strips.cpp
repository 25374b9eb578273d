#include <algorithm>
#include <cmath>

#include "common/csv_writer.hpp"
#include "emulator/scene.hpp"
#include "emulator/strip_encoder.hpp"
#include "reco/strips/clusterizer.hpp"

namespace trigfarm::emulator {
namespace {

using namespace strips;

struct Subdetector {
  u32 number;
  u32 two_pair_modules;
  u32 three_pair_modules;
  double hit_share;  ///< Of its strips, at pile-up 70.
};
constexpr auto subdetectors = std::to_array<Subdetector>(
    {{3, 1070, 1435, 0.068}, {4, 237, 544, 0.079}, {5, 3426, 1660, 0.043}, {6, 4024, 2254, 0.062}});
constexpr u32 used_channels_per_fed = 93;
constexpr double bad_share = 0.005;

class TrackerWriter {
 public:
  explicit TrackerWriter(Random& random) : random_{&random} {
    cabling_.row("det_id,apv_pair,fed,channel");
    noise_.row("det_id,apv,noise_tenths");
    gain_.row("det_id,apv,gain");
    bad_.row("det_id,first_strip,count");
  }

  void add_module(u32 det_id, u32 pairs) {
    if (channel_ + pairs > used_channels_per_fed) {
      ++fed_;
      channel_ = 0;
    }
    for (u32 pair = 0; pair < pairs; ++pair) cabling_.row(det_id, pair, fed_, channel_++);
    const double level = random_->gauss(has_thick_sensor(det_id) ? 5.5 : 4.0, 0.25);
    for (u32 apv = 0; apv < 2 * pairs; ++apv) add_apv(det_id, apv, level);
    if (random_->chance(bad_share)) bad_.row(det_id, 0, pairs * strips_per_channel);
  }

  void write(const fs::path& folder) const {
    write_file(folder / "cabling.csv", bytes_of(cabling_.text()));
    write_file(folder / "noise.csv", bytes_of(noise_.text()));
    write_file(folder / "gain.csv", bytes_of(gain_.text()));
    write_file(folder / "bad_strips.csv", bytes_of(bad_.text()));
  }

 private:
  void add_apv(u32 det_id, u32 apv, double level) {
    noise_.put(det_id);
    noise_.put(apv);
    for (u32 strip = 0; strip < strips_per_apv; ++strip) {
      const double from_middle = (strip - 63.5) / 63.5;
      noise_.put(std::lround(10 * (level + 0.4 * from_middle * from_middle * from_middle * from_middle)), ' ');
      if (random_->chance(bad_share)) bad_.row(det_id, (apv * strips_per_apv) + strip, 1);
    }
    noise_.end_row();
    gain_.row(det_id, apv, std::round(1e4 * random_->gauss(1, 0.08)) / 1e4);
    if (random_->chance(bad_share)) bad_.row(det_id, apv * strips_per_apv, strips_per_apv);
  }

  Random* random_;
  CsvWriter cabling_;
  CsvWriter noise_;
  CsvWriter gain_;
  CsvWriter bad_;
  u32 fed_ = first_fed;
  u32 channel_ = 0;
};

u32 cluster_size(Random& random) {
  const double share = random.uniform();
  if (share < 0.12) return 1;
  if (share < 0.37) return 2;
  if (share < 0.62) return 3;
  if (share < 0.77) return 4;
  if (share < 0.95) return 5 + std::min(random.below(4), random.below(4));
  return share < 0.992 ? 9 + std::min(random.below(8), random.below(8)) : 17 + static_cast<u32>(random.exponential(10));
}

std::vector<StripSample> hit_channel(double hit_share, Random& random) {
  constexpr double mean_size = 3.85;
  const double mean_gap = mean_size * (1 - hit_share) / hit_share;
  const auto gap = [&] {
    return static_cast<u32>(std::min(random.exponential(std::max(mean_gap - 0.5, 0.1)), 1000.0));
  };
  std::vector<StripSample> samples;
  for (u32 strip = gap(); strip < strips_per_channel; strip += 1 + gap()) {
    const double typical = 46 * std::exp(random.gauss(0, 0.55));
    for (const u32 end = std::min(strip + cluster_size(random), strips_per_channel); strip < end; ++strip) {
      const double counts = std::max(typical * std::exp(random.gauss(0, 0.8)), 9.0);
      samples.push_back({static_cast<u8>(strip), static_cast<u16>(saturate(static_cast<u32>(counts)))});
    }
  }
  return samples;
}

}  // namespace

void generate_strip_conditions(const fs::path& folder, double scale, Random& random) {
  TrackerWriter writer{random};
  for (const Subdetector& subdetector : subdetectors) {
    const double all = subdetector.two_pair_modules + subdetector.three_pair_modules;
    for (u32 module = 0; module < std::ceil(scale * all); ++module) {
      const u32 ring = random.chance(0.61) ? 5 + random.below(3) : 1 + random.below(4);  // It matters only in TEC.
      writer.add_module((1U << 28) | (subdetector.number << 25) | (module << 8) | (ring << 5),
                        random.chance(subdetector.two_pair_modules / all) ? 2 : 3);
    }
  }
  writer.write(folder);
}

void add_strip_fragments(const Calibration& calibration, Scene& scene) {
  const auto& constants = std::any_cast<const Constants&>(calibration.constants);
  for (std::size_t unit = 0; unit < std::min(calibration.feds.size(), scene.model.feds); ++unit) {
    FedSamples samples;
    for (const u32 index :
         constants.fed_modules.subspan(constants.feds[unit].first_module, constants.feds[unit].modules)) {
      const Module& module = constants.modules[index];
      const double share = scene.model.occupancy * subdetectors[bits<27, 25>(module.det_id) - 3].hit_share;
      for (const Link link : module.pairs) {
        if (link.unit == unit && share > 0 && !scene.model.pedestals)
          samples[link.channel] = hit_channel(std::min(share, 0.8), scene.random);
      }
    }
    append_legacy_fragment(scene.payload, calibration.feds[unit], scene.trigger, encode_strips(samples));
  }
}

}  // namespace trigfarm::emulator
