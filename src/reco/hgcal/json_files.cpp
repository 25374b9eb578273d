#include "reco/hgcal/json_files.hpp"

#include <cmath>

#include <nlohmann/json.hpp>

#include "common/error.hpp"
#include "common/parse.hpp"
#include "common/text.hpp"
#include "conditions/table_file.hpp"

namespace trigfarm::hgcal {
namespace {

using Json = nlohmann::json;

/// Visits the members of the file's object in file order. Only one is in memory at a time.
void for_each_member(const fs::path& path, const std::function<void(const std::string&, const Json&)>& visit) {
  std::string key;
  const auto on_event = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth != 1 || event == Json::parse_event_t::object_start || event == Json::parse_event_t::array_start)
      return true;
    if (event == Json::parse_event_t::key) {
      key = value.get<std::string>();
      return true;
    }
    try {
      if (key != "Metadata") visit(key, value);
    } catch (const std::exception& error) {
      fail("{}: key {}: {}", path.string(), quote(key), error.what());
    }
    return false;
  };
  try {
    if (!Json::parse(read_text_file(path), on_event, true, true).is_object())
      fail("{}: not a JSON object", path.string());
  } catch (const Json::exception& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

bool has_field(const Json& entry, const char* name) {
  if (!entry.is_object()) fail("not an object");
  return entry.contains(name);
}

float finite(const Json& value, std::string_view name) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (!value.is_number() || std::abs(value.get<double>()) > Row::largest)
    fail("{} holds something that is not a finite number", name);
  return value.get<float>();
}

const Json::array_t& array(const Json& value, std::string_view name, std::size_t size) {
  if (!value.is_array()) fail("{} is not an array", name);
  if (value.size() != size) fail("{} has {} elements, not {}", name, value.size(), size);
  return value.get_ref<const Json::array_t&>();
}

template <std::size_t Bins>
std::array<u8, Bins> corrected_bins(const Json& entry, const char* name, std::size_t channel) {
  const auto* corrections = entry.contains(name) ? &array(entry.at(name)[channel], name, Bins) : nullptr;
  std::array<u8, Bins> bins{};
  for (std::size_t bin = 0; bin < Bins; ++bin) {
    const double corrected =
        static_cast<double>(bin) - (corrections != nullptr ? finite((*corrections)[bin], name) : 0);
    bins[bin] = static_cast<u8>(std::fmod(std::floor(std::max(0.0, corrected)), Bins));
  }
  return bins;
}

CalibrationEntry parse_entry(const Json& entry) {
  CalibrationEntry parsed;
  for (const auto& [name, member] : calibration_arrays()) {
    if (!has_field(entry, name)) fail("the array {} is missing", name);
    parsed.channels.resize(entry.at(calibration_arrays().front().first).size());
    const auto& values = array(entry.at(name), name, parsed.channels.size());
    for (std::size_t channel = 0; channel < values.size(); ++channel)
      parsed.channels[channel].*member = finite(values[channel], name);
  }
  for (const char* name : {"TOA_CTDC", "TOA_FTDC", "TOA_TW"}) {
    if (entry.contains(name)) array(entry.at(name), name, parsed.channels.size());
  }
  for (std::size_t channel = 0; channel < parsed.channels.size(); ++channel) {
    if (parsed.channels[channel].noise < 0 && parsed.channels[channel].valid != 0)
      fail("Noise is negative in channel {}", channel);
    if (entry.contains("TOA_TW")) {
      const auto& terms = array(entry.at("TOA_TW")[channel], "TOA_TW", 3);
      parsed.channels[channel].time_walk = {finite(terms[0], "TOA_TW"), finite(terms[1], "TOA_TW"),
                                            finite(terms[2], "TOA_TW")};
    }
    if (entry.contains("TOA_CTDC") || entry.contains("TOA_FTDC")) {
      parsed.timings.push_back(
          {corrected_bins<32>(entry, "TOA_CTDC", channel), corrected_bins<8>(entry, "TOA_FTDC", channel)});
    }
  }
  return parsed;
}

u16 hexadecimal(const Json& entry, const char* name, u16 fallback, unsigned width) {
  if (!has_field(entry, name)) return fallback;
  const std::string text = lower_case(entry.at(name).is_string() ? entry.at(name).get<std::string>() : "");
  const auto value = parse_whole<u32>(text.substr(text.starts_with("0x") ? 2 : 0), 16);
  if (!value) fail("{} is not a hexadecimal number in quotes", name);
  if (*value >> width != 0) fail("{} does not fit in {} bits", name, width);
  return static_cast<u16>(*value);
}

bool is_in_range(const std::string& key, u32 fed) {
  const std::size_t dash = key.find('-');
  if (dash == std::string::npos) return false;
  const auto low = parse_whole<u32>(key.substr(0, dash));
  const auto high = parse_whole<u32>(key.substr(dash + 1));
  return low && high && fed >= *low && fed <= *high;
}

}  // namespace

std::span<const std::pair<const char*, float ChannelConstants::*>> calibration_arrays() {
  using C = ChannelConstants;
  static constexpr auto arrays = std::to_array<std::pair<const char*, float C::*>>({{"ADC_ped", &C::adc_ped},
                                                                                    {"Noise", &C::noise},
                                                                                    {"CM_ped", &C::cm_ped},
                                                                                    {"CM_slope", &C::cm_slope},
                                                                                    {"BXm1_slope", &C::bxm1_slope},
                                                                                    {"MIPS_scale", &C::mips_scale},
                                                                                    {"Valid", &C::valid},
                                                                                    {"TOT_lin", &C::tot_lin},
                                                                                    {"TOTtoADC", &C::tot_to_adc},
                                                                                    {"TOT_ped", &C::tot_ped},
                                                                                    {"TOT_P0", &C::tot_p0},
                                                                                    {"TOT_P1", &C::tot_p1},
                                                                                    {"TOT_P2", &C::tot_p2}});
  return arrays;
}

ByPattern<CalibrationEntry> read_calibration(const fs::path& path) {
  ByPattern<CalibrationEntry> entries;
  for_each_member(path, [&](const std::string& key, const Json& value) {
    try {
      entries.add(key, parse_entry(value));
    } catch (const Error& error) {
      entries.add(key, {.problem = fmt::format("{}: key {}: {}", path.string(), quote(key), error.what())});
    }
  });
  return entries;
}

ByPattern<EcondConfig> read_econd_config(const fs::path& path) {
  ByPattern<EcondConfig> entries;
  for_each_member(path, [&](const std::string& key, const Json& value) {
    EcondConfig config;
    config.marker = hexadecimal(value, "headerMarker", config.marker, 9);
    config.enabled_erx = hexadecimal(value, "enabledErx", config.enabled_erx, erx_per_module);
    const Json modes = value.value("CalibrationSC", Json::array());
    for (u32 erx = 0; erx < std::min<std::size_t>(modes.size(), erx_per_module); ++erx) {
      if (finite(modes.at(erx), "CalibrationSC") != 0) config.characterised_erx |= 1U << erx;
    }
    entries.add(key, config);
  });
  return entries;
}

FedConfigs read_fed_config(const fs::path& path) {
  FedConfigs configs;
  for_each_member(path, [&](const std::string& key, const Json& value) {
    const auto marker = static_cast<u8>(hexadecimal(value, "cbHeaderMarker", FedConfig{}.block_marker, 7));
    const bool passes = finite(value.value("mismatchPassthroughMode", Json(0)), "mismatchPassthroughMode") != 0;
    configs.emplace_back(key, FedConfig{marker, passes});
  });
  return configs;
}

FedConfig find_fed_config(const FedConfigs& configs, u32 fed) {
  for (const auto& [key, config] : configs) {
    if (is_in_range(key, fed) || matches(key, std::to_string(fed))) return config;
  }
  return {};
}

EnergyLoss read_energy_loss(const fs::path& path) {
  EnergyLoss loss;
  for_each_member(path, [&](const std::string& key, const Json& value) {
    const auto numbers = [&](std::size_t size, bool zero_allowed) {
      std::vector<double> values;
      for (const Json& element : array(value, key, size)) {
        const float number = finite(element, key);
        if (number < 0 || (number == 0 && !zero_allowed)) fail("{} is out of range", number);
        values.push_back(element.get<double>());
      }
      return values;
    };
    const std::size_t own_size = std::max<std::size_t>(value.size(), 1);
    if (key == "dEdx") loss.dedx = numbers(own_size, true);
    if (key == "SF_thickness_Si") loss.thickness_si = numbers(sensor_classes, false);
    if (key == "SF_thickness_SiPM") loss.thickness_scint = numbers(own_size, false).front();
  });
  return loss;
}

}  // namespace trigfarm::hgcal
