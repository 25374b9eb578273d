#include <algorithm>
#include <cmath>

#include "common/csv_writer.hpp"
#include "emulator/ecal_encoder.hpp"
#include "emulator/scene.hpp"
#include "reco/ecal/detector.hpp"
#include "reco/ecal/geometry.hpp"

namespace trigfarm::emulator {
namespace {

using namespace ecal;

constexpr u32 first_ecal_fed = 2610;
constexpr u32 sectors = 36;
constexpr double pedestal = 12;

using Trace = std::array<double, samples_per_digi>;

/// `time` ns after its peak.
double pulse_shape(double time) {
  const double rise = std::max(1 + (time / 18), 0.0);
  return std::pow(rise * std::exp(1 - rise), 5.5);
}

/// Unit noise with the front end's correlation between samples, by the Cholesky factor of that.
Trace correlated_noise(Random& random) {
  static const auto factor = [] {
    constexpr std::array near{1.0, 0.70, 0.38, 0.25, 0.29};
    std::array<Trace, samples_per_digi> lower{};
    for (u32 row = 0; row < samples_per_digi; ++row) {
      for (u32 column = 0; column <= row; ++column) {
        double rest = row - column < near.size() ? near[row - column] : 0.38;
        for (u32 earlier = 0; earlier < column; ++earlier) rest -= lower[row][earlier] * lower[column][earlier];
        lower[row][column] = row == column ? std::sqrt(rest) : rest / lower[column][column];
      }
    }
    return lower;
  }();
  Trace noise{};
  for (u32 column = 0; column < samples_per_digi; ++column) {
    const double white = random.gauss();
    for (u32 row = column; row < samples_per_digi; ++row) noise[row] += factor[row][column] * white;
  }
  return noise;
}

/// `height` is in counts of the high gain.
Samples digitise(double height, double delay, Random& random) {
  const Trace noise = correlated_noise(random);
  Trace pulse{};
  int first_over = 0;
  int over = 0;
  for (int index = 0; index < static_cast<int>(samples_per_digi) && height > 0; ++index) {
    pulse[index] = height * pulse_shape((6.25 * (index - 5)) - delay);
    if (pedestal + pulse[index] + (2.5 * noise[index]) > count_mask && over++ == 0) first_over = index;
  }
  Samples samples{};
  for (int index = 0; index < static_cast<int>(samples_per_digi); ++index) {
    const bool low_gain = over > 0 && index >= first_over - 5 && index <= first_over + over + 9;
    const double counts =
        pedestal + (low_gain ? (pulse[index] / 10) + (2 * noise[index]) : pulse[index] + (2.5 * noise[index]));
    samples[index] =
        static_cast<u32>(std::clamp(std::round(counts), 0.0, double{count_mask})) | (low_gain ? gain_bit : 0);
  }
  return samples;
}

/// GeV, by crystal index.
std::vector<double> deposit_energy(const Model& model, Random& random) {
  std::vector<double> energies(barrel_crystals);
  if (model.pedestals) return energies;
  for (double& energy : energies) energy = random.chance(0.2 * model.occupancy) ? random.exponential(0.25) : 0;
  for (int shower = 0; shower < 48 * model.occupancy; ++shower) {
    constexpr double sum_of_shares = 1.2765;
    const double energy = 2 * std::pow(450, random.uniform());
    const auto side = random.below(2);
    const auto ieta = static_cast<int>(3 + random.below(rings_per_side - 4));
    const auto iphi = static_cast<int>(crystals_per_ring + random.below(crystals_per_ring));
    for (int across = -2; across <= 2; ++across) {
      for (int along = -2; along <= 2; ++along) {
        const CrystalId id = CrystalId::at(side, ieta + across, ((iphi + along) % crystals_per_ring) + 1);
        energies[id.index()] += energy * std::exp(-3 * std::hypot(across, along)) / sum_of_shares;
      }
    }
  }
  return energies;
}

}  // namespace

void generate_ecal_conditions(const fs::path& folder, double scale, Random& random) {
  const auto near = [&](double mean, double width) { return std::round(1e4 * random.gauss(mean, width)) / 1e4; };
  const auto write = [&](const char* name, std::string_view header, auto add_row) {
    CsvWriter table;
    table.row(header);
    for (u32 index = 0; index < barrel_crystals; ++index) {
      const CrystalId id = CrystalId::from_index(index);
      if (id.sector() < std::ceil(scale * sectors)) add_row(table, id);
    }
    write_file(folder / name, bytes_of(table.text()));
  };
  write("channel_map.csv", "fed,channel,det_id", [](CsvWriter& table, CrystalId id) {
    const u32 tower = (4 * ((id.ieta() - 1) / 5)) + (id.column() / 5);
    table.row(first_ecal_fed + id.sector(), (25 * tower) + (5 * ((id.ieta() - 1) % 5)) + (id.column() % 5), id.det_id);
  });
  write("intercalib.csv", "det_id,intercalib",
        [&](CsvWriter& table, CrystalId id) { table.row(id.det_id, near(1, 0.08)); });
  write("time_calib.csv", "det_id,time_calib",
        [&](CsvWriter& table, CrystalId id) { table.row(id.det_id, near(0, 0.3)); });
  write("channel_status.csv", "det_id,status", [&](CsvWriter& table, CrystalId id) {
    if (random.chance(0.01)) table.row(id.det_id, 1 + random.below(14));
  });
  write("laser.csv", "det_id,alpha,ref,p1,p2,p3,l1,l2,l3", [&](CsvWriter& table, CrystalId id) {
    const double response = near(0.92, 0.02);
    table.row(id.det_id, near(1.52, 0.02), 1, response, near(response - 0.004, 0.001), near(response - 0.008, 0.001), 1,
              1, 1);
  });

  constexpr i64 start = 1'900'000'000;
  CsvWriter times;
  times.row("region,t1,t2,t3,u1,u2,u3");
  for (i64 region = 1; region <= laser_regions; ++region) {
    const i64 first = start - (30 * region);
    times.row(region, first, first + 2400, first + 4800, first, first + 2400, first + 4800);
  }
  write_file(folder / "laser_times.csv", bytes_of(times.text()));
  write_file(folder / "runs.csv", bytes_of("run,start_time\n1," + std::to_string(start) + "\n"));
  write_file(folder / "constants.csv", bytes_of("adc_to_gev,time_offset\n0.004884,0.25\n"));
}

void add_ecal_fragments(const Calibration& calibration, Scene& scene) {
  const auto& constants = std::any_cast<const Constants&>(calibration.constants);
  const std::vector<float> lasers = calibration.section_constants(scene.section);
  const std::vector<double> energies = deposit_energy(scene.model, scene.random);
  for (std::size_t unit = 0; unit < std::min(calibration.feds.size(), scene.model.feds); ++unit) {
    std::vector<EcalChannel> channels;
    for (u32 channel = 0; channel < constants.feds[unit].slots; ++channel) {
      const u16 position = constants.slots[constants.feds[unit].first_slot + channel];
      if (position == Constants::unmapped) continue;
      const Crystal& crystal = constants.crystals[position];
      const Deposit deposit{crystal.det_id, energies[CrystalId{crystal.det_id}.index()], scene.random.gauss(0, 0.2)};
      const double gev_per_count = 10.0 * constants.scale[0].adc_to_gev * crystal.intercalib * lasers[position];
      channels.push_back({static_cast<u16>(channel),
                          digitise(deposit.energy / gev_per_count, deposit.time - crystal.time_calib, scene.random)});
      if (deposit.energy > 0) scene.deposits.push_back(deposit);
    }
    append_rocket_fragment(scene.payload, calibration.feds[unit], scene.trigger,
                           encode_ecal(channels, scene.model.lite_dtu ? Encoding::lite_dtu : Encoding::packed));
  }
}

}  // namespace trigfarm::emulator
