#include <algorithm>
#include <bitset>
#include <map>

#include "common/error.hpp"
#include "conditions/listing.hpp"
#include "reco/ecal/detector.hpp"
#include "reco/ecal/geometry.hpp"
#include "reco/ecal/laser.hpp"
#include "reco/loader.hpp"

namespace trigfarm::ecal {
namespace {

struct Inputs {
  static constexpr auto floats = "EcalCondObjectContainer<float>";
  static constexpr auto ratios_type = "EcalLaserAPDPNRatios";
  static constexpr auto linear_type = "EcalTimeDependentCorrections";

  Input map{"channel_map", "channel_map", {"fed", "channel", "det_id"}, "", "", true};
  Input runs{"runs", "runs", {"run", "start_time"}};
  Input adc_to_gev{"adc_to_gev", "constants", {"adc_to_gev"}, "EcalADCToGeVConstant", "values"};
  Input time_offset{"time_offset", "constants", {"time_offset"}, "EcalTimeOffsetConstant", "values"};
  Input intercalib{"intercalib", "intercalib", {"det_id", "intercalib"}, floats, "barrel"};
  Input time_calib{"time_calib", "time_calib", {"det_id", "time_calib"}, floats, "barrel"};
  Input status{"channel_status",
               "channel_status",
               {"det_id", "status"},
               "EcalCondObjectContainer<EcalChannelStatusCode>",
               "barrel"};
  Input alpha{"laser_alpha", "laser", {"det_id", "alpha"}, floats, "barrel"};
  Input reference{"laser_ref", "laser", {"det_id", "ref"}, floats, "barrel"};
  Input ratios{"laser_ratios", "laser", {"det_id", "p1", "p2", "p3"}, ratios_type, "barrel"};
  Input ratio_times{"laser_ratios", "laser_times", {"region", "t1", "t2", "t3"}, ratios_type, "times", false,
                    false,          "laser_times"};
  Input linear{"laser_linear", "laser", {"det_id", "l1", "l2", "l3"}, linear_type, "barrel"};
  Input linear_times{"laser_linear", "laser_times", {"region", "u1", "u2", "u3"}, linear_type, "times", false,
                     false,          "laser_times"};

  [[nodiscard]] std::vector<Input> all() const {
    return {map,   runs,      adc_to_gev, time_offset, intercalib, time_calib,  status,
            alpha, reference, ratios,     ratio_times, linear,     linear_times};
  }
};

struct HostParameters {
  Parameters device;
  std::bitset<32> excluded_statuses;
  bool laser_correction = true;
  double laser_extrapolation_s = 0;
};

CrystalId crystal_id(const Row& row, std::size_t column) {
  const CrystalId id{row.id(column)};
  if (!id.is_valid()) row.refuse(column, "is not a crystal of the barrel");
  return id;
}

/// From FED and channel to crystal.
using ChannelMap = std::map<std::pair<u32, u32>, CrystalId>;

std::shared_ptr<const ChannelMap> read_map(const Snapshot& snapshot, const Input& input) {
  auto map = std::make_shared<ChannelMap>();
  std::vector<bool> mapped(barrel_crystals);
  snapshot.read(input, [&](const Row& row) {
    const CrystalId id = crystal_id(row, 2);
    const std::pair channel{row.id(0), static_cast<u32>(row.integer(1, 0, 4095))};
    if (!map->emplace(channel, id).second) row.refuse(1, "of this FED is given twice");
    if (mapped[id.index()]) row.refuse(2, "is given twice");
    mapped[id.index()] = true;
  });
  return map;
}

template <typename T>
using Keyed = std::shared_ptr<const std::vector<std::optional<T>>>;

/// A table by crystal index, or by laser region.
template <typename Parse>
auto read_keyed(const Snapshot& snapshot, const Input& input, Parse parse) {
  using Value = decltype(parse(std::declval<Row>()));
  return snapshot.remember(input.role + input.file, {input}, [&]() -> Keyed<Value> {
    const bool by_region = input.columns.front() == "region";
    auto values = std::make_shared<std::vector<std::optional<Value>>>(by_region ? laser_regions + 1 : barrel_crystals);
    snapshot.read(input, [&](const Row& row) {
      auto& value = (*values)[by_region ? row.integer(0, 1, laser_regions) : crystal_id(row, 0).index()];
      if (value) row.refuse(0, "is given twice");
      value = parse(row);
    });
    return values;
  });
}

float one_real(const Row& row) { return row.real(1); }
std::array<float, 3> three_reals(const Row& row) { return {row.real(1), row.real(2), row.real(3)}; }
std::array<i64, 3> three_times(const Row& row) {
  return {row.integer(1, 0, latest_time), row.integer(2, 0, latest_time), row.integer(3, 0, latest_time)};
}

Scale read_scale(const Snapshot& snapshot, const Inputs& inputs) {
  const auto read_one = [&](const Input& input, float fallback, bool positive) {
    std::optional<float> value;
    snapshot.read(input, [&](const Row& row) {
      if (value) row.refuse("the constants have only one row");
      value = row.real(0);
      if (positive && *value <= 0) row.refuse(0, "is not above 0");
    });
    return value.value_or(fallback);
  };
  return {read_one(inputs.adc_to_gev, 0.004884F, true), read_one(inputs.time_offset, 0, false)};
}

u16 flags_of_status(u32 code) {
  if (code == 4 || code == 8 || code == 9) return noisy;
  if (code >= 10 && code <= 12) return dead;
  if (code == 13) return dead_front_end;
  return code == 14 ? killed : 0;
}

/// What stays on the host. Its vectors are in readout order.
struct HostTables {
  std::shared_ptr<const ChannelMap> map;
  std::vector<u16> statuses;
  std::vector<LaserPoints> laser;
  std::array<LaserTimes, laser_regions + 1> times{};  ///< All zero, which switches the correction off, if absent.
  RunTimes runs;
};

void read_laser(const Snapshot& snapshot, const Inputs& inputs, HostTables& host) {
  const auto alphas = read_keyed(snapshot, inputs.alpha, one_real);
  const auto references = read_keyed(snapshot, inputs.reference, one_real);
  const auto ratios = read_keyed(snapshot, inputs.ratios, three_reals);
  const auto linears = read_keyed(snapshot, inputs.linear, three_reals);
  const auto ratio_times = read_keyed(snapshot, inputs.ratio_times, three_times);
  const auto linear_times = read_keyed(snapshot, inputs.linear_times, three_times);

  // Some of the roles alone would silently switch the whole correction off.
  const std::array roles{&inputs.alpha, &inputs.reference, &inputs.ratios, &inputs.linear};
  const auto is_filled = [&](const Input* input) { return !snapshot.versions(*input).empty(); };
  if (std::ranges::any_of(roles, is_filled) && !std::ranges::all_of(roles, is_filled)) {
    fail("ECAL's laser correction lacks the role {}", (*std::ranges::find_if_not(roles, is_filled))->role);
  }
  for (const auto& [channel, id] : *host.map) {
    const auto& alpha = (*alphas)[id.index()];
    const auto& reference = (*references)[id.index()];
    const auto& ratio = (*ratios)[id.index()];
    const auto& linear = (*linears)[id.index()];
    host.laser.push_back(alpha && reference && ratio && linear ? LaserPoints{*alpha, *reference, *ratio, *linear}
                                                               : LaserPoints{});
  }
  for (u32 region = 1; region <= laser_regions; ++region) {
    const auto& ratio = (*ratio_times)[region];
    const auto& linear = (*linear_times)[region];
    if (ratio && linear) host.times[region] = {*ratio, *linear};
  }
  snapshot.read(inputs.runs, [&](const Row& row) { add_run_time(host.runs, row); });
}

std::vector<float> laser_factors(const HostTables& host, std::span<const Crystal> crystals,
                                 const HostParameters& parameters, Section section) {
  std::vector<float> factors(crystals.size(), 1);
  if (!parameters.laser_correction) return factors;
  const auto run = host.runs.find(section.run);
  for (std::size_t index = 0; index < factors.size(); ++index) {
    const LaserTimes& times = host.times[CrystalId{crystals[index].det_id}.laser_region()];
    const i64 now = run == host.runs.end() ? times.response[2] : section_time(run->second, section.lumi);
    factors[index] = laser_factor(host.laser[index], times, now, parameters.laser_extrapolation_s);
  }
  return factors;
}

void list_constants(const HostTables& host, const Constants& constants, Listing& out) {
  const Inputs inputs;
  out.begin_table("channel_map", inputs.map.columns, 2);
  for (const auto& [channel, id] : *host.map) out.add(channel.first, channel.second, id.det_id);
  out.begin_table("constants", {"adc_to_gev", "time_offset"}, 0);
  out.add(constants.scale[0].adc_to_gev, constants.scale[0].time_offset);
  const auto by_crystal = [&](const std::string& name, const Listing::Cells& columns, auto add_row) {
    out.begin_table(name, columns, 1);
    for (std::size_t index = 0; index < constants.crystals.size(); ++index) add_row(constants.crystals[index], index);
  };
  by_crystal("intercalib", inputs.intercalib.columns,
             [&](const Crystal& crystal, auto) { out.add(crystal.det_id, crystal.intercalib); });
  by_crystal("time_calib", inputs.time_calib.columns,
             [&](const Crystal& crystal, auto) { out.add(crystal.det_id, crystal.time_calib); });
  by_crystal("channel_status", inputs.status.columns,
             [&](const Crystal& crystal, auto index) { out.add(crystal.det_id, host.statuses[index]); });
  by_crystal("laser", {"det_id", "alpha", "ref", "p1", "p2", "p3", "l1", "l2", "l3"},
             [&](const Crystal& crystal, auto index) {
               const auto& [alpha, reference, ratio, linear] = host.laser[index];
               out.add(crystal.det_id, alpha, reference, ratio[0], ratio[1], ratio[2], linear[0], linear[1], linear[2]);
             });
  out.begin_table("laser_times", {"region", "t1", "t2", "t3", "u1", "u2", "u3"}, 1);
  for (u32 region = 1; region <= laser_regions; ++region) {
    const auto& [ratio, linear] = host.times[region];
    out.add(region, ratio[0], ratio[1], ratio[2], linear[0], linear[1], linear[2]);
  }
  out.begin_table("runs", inputs.runs.columns, 1);
  for (const auto& [run, start] : host.runs) out.add(run, start);
}

std::string digest_of(const HostTables& host) {
  ByteVector bytes;
  append_bytes(bytes, bytes_of(std::span{host.laser}));
  append(bytes, host.times);
  for (const auto& [run, start] : host.runs) append(bytes, std::array<i64, 2>{run, start});
  return sha256(bytes);
}

Calibration load(const Snapshot& snapshot, const HostParameters& parameters) {
  const Inputs inputs;
  const auto host = std::make_shared<HostTables>();
  host->map = snapshot.remember("map", {inputs.map}, [&] { return read_map(snapshot, inputs.map); });
  const auto intercalibs = read_keyed(snapshot, inputs.intercalib, one_real);
  const auto time_calibs = read_keyed(snapshot, inputs.time_calib, one_real);
  const auto statuses =
      read_keyed(snapshot, inputs.status, [](const Row& row) { return static_cast<u16>(row.integer(1, 0, 0xFFFF)); });
  read_laser(snapshot, inputs, *host);

  Calibration calibration;
  std::vector<Fed> feds;
  std::vector<u16> slots;
  std::vector<Crystal> crystals;
  for (const auto& [place, id] : *host->map) {
    const auto [fed, channel] = place;
    if (calibration.feds.empty() || calibration.feds.back() != fed) {
      calibration.feds.push_back(fed);
      feds.push_back({static_cast<u32>(slots.size()), 0});
    }
    feds.back().slots = channel + 1;
    slots.resize(feds.back().first_slot + channel, Constants::unmapped);
    slots.push_back(static_cast<u16>(crystals.size()));
    host->statuses.push_back((*statuses)[id.index()].value_or(0));
    const u32 code = bits<4, 0>(host->statuses.back());
    crystals.push_back({id.det_id, (*intercalibs)[id.index()].value_or(1), (*time_calibs)[id.index()].value_or(0),
                        flags_of_status(code), static_cast<u16>(parameters.excluded_statuses[code])});
  }
  const Constants constants{.parameters = parameters.device,
                            .scale = calibration.adopt(TableOf{std::vector{read_scale(snapshot, inputs)}}),
                            .feds = calibration.adopt(TableOf{std::move(feds)}),
                            .slots = calibration.adopt(TableOf{std::move(slots)}),
                            .crystals = calibration.adopt(TableOf{std::move(crystals)})};
  calibration.constants = constants;
  calibration.digest = digest_of(*host);
  calibration.host_bytes = host->laser.size() * (sizeof(LaserPoints) + sizeof(u16));
  calibration.section_constants = [=](Section section) {
    return laser_factors(*host, constants.crystals, parameters, section);
  };
  calibration.list = [=](Listing& out) { list_constants(*host, constants, out); };
  return calibration;
}

std::array<float, samples_per_digi> read_weights(Settings& settings, std::string_view key,
                                                 std::vector<double> fallback) {
  const std::vector<double> values = settings.numbers(key, std::move(fallback));
  if (values.size() != samples_per_digi) settings.refuse(key, fmt::format("needs 16 numbers, not {}", values.size()));
  std::array<float, samples_per_digi> weights{};
  std::ranges::transform(values, weights.begin(), [](double value) { return static_cast<float>(value); });
  return weights;
}

}  // namespace

Loader Detector::configure(Settings& settings) {
  HostParameters parameters{
      .device = {.amplitude_weights = read_weights(
                     settings, "amplitude_weights",
                     {-0.121016, -0.119899, -0.120923, -0.0848959, 0.261041, 0.509881, 0.373591, 0.134899, -0.0233605,
                      -0.0913195, -0.112452, -0.118596, -0.121737, -0.121737, -0.121737, -0.121737}),
                 .time_weights =
                     read_weights(settings, "time_weights",
                                  {0.429452, 0.442762, 0.413327, 0.858327, 4.42324, 2.04369, -3.42426, -4.16258,
                                   -2.36061, -0.725371, 0.0727267, 0.326005, 0.402035, 0.404287, 0.434207, 0.422775}),
                 .min_energy = static_cast<float>(settings.number("min_energy", -Settings::largest)),
                 .laser_min = static_cast<float>(settings.number("laser_min", 0.5)),
                 .laser_max = static_cast<float>(settings.number("laser_max", 3)),
                 .has_min_energy = settings.has("min_energy"),
                 .match_cmssw = settings.flag("match_cmssw", false)}};
  if (parameters.device.laser_min > parameters.device.laser_max) settings.refuse("laser_min", "exceeds laser_max");
  for (const i64 code : settings.integers("excluded_statuses", {1, 3, 4, 8, 9, 10, 11, 12, 13, 14}, 0, 31)) {
    parameters.excluded_statuses.set(code);
  }
  parameters.laser_correction = settings.flag("laser_correction", true);
  parameters.laser_extrapolation_s = settings.number("laser_extrapolation_s", 0, 0, latest_time);
  return {Inputs{}.all(), [parameters](const Snapshot& snapshot) { return load(snapshot, parameters); }};
}

}  // namespace trigfarm::ecal
