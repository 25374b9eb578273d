#include <algorithm>

#include "emulator/strip_encoder.hpp"
#include "fuzz/targets.hpp"
#include "readout/fragments.hpp"
#include "reco/detectors.hpp"
#include "support/world.hpp"

namespace trigfarm::test {
namespace {

/// Runs a fragment as a GPU does, counting and then filling, in buffers of the exact size so that ASan sees any stray
/// access. The rows must equal those of the CPU's single pass.
template <typename Detector>
class PassComparison {
 public:
  using Schema = Detector::Schema;

  PassComparison(std::size_t detector, const Calibration& calibration, std::span<const float> section,
                 ByteVector fragment)
      : specs_{&detectors()[detector].columns},
        fragment_{std::move(fragment)},
        entry_{0, static_cast<u32>(fragment_.size()), 0, 0, 0},
        work_{{fragment_.data(), {&entry_, 1}, &faults_, CrcPolicy::report},
              located_.get(),
              std::any_cast<typename Detector::Constants>(calibration.constants),
              section} {}

  bool run() {
    std::memset(static_cast<void*>(located_.get()), poison_byte, sizeof(typename Detector::Located));
    Detector::locate(work_, 0, {});
    std::ignore = Detector::describe(fragment_);
    const u32 items = Detector::count_items(work_.constants, 0, fragment_);
    for (u32 item = 0; item < items; ++item) {
      ColumnPointers<Schema> not_null{};
      not_null.fill(fragment_.data());
      RowWriter<Schema, Pass::count> counter{not_null, {}, {}};
      Detector::process(work_, 0, item, counter);
      if (counter.position() == CountsOf<Schema>{}) continue;
      require(write<Pass::fill>(item, counter.position()) == write<Pass::both>(item, counter.position()),
              "both ways give the same rows");
    }
    return faults_ == 0;
  }

 private:
  template <Pass Which>
  std::vector<ByteVector> write(u32 item, CountsOf<Schema> counts) {
    std::vector<ByteVector> columns;
    ColumnPointers<Schema> pointers{};
    for (const ColumnSpec& spec : *specs_) {
      columns.emplace_back(counts.rows[spec.group] * spec.width, Which == Pass::fill ? 0x00 : 0xFF);
      pointers[columns.size() - 1] = columns.back().empty() ? fragment_.data() : columns.back().data();
    }
    RowWriter<Schema, Which> writer{pointers, {}, counts};
    Detector::process(work_, 0, item, writer);
    require(writer.position() == counts, "filling gives the rows that were counted");
    return columns;
  }

  const std::vector<ColumnSpec>* specs_;
  ByteVector fragment_;
  FragmentEntry entry_;
  u32 faults_ = 0;
  std::unique_ptr<typename Detector::Located> located_ = std::make_unique<typename Detector::Located>();
  Work<Detector> work_;
};

/// Two sets of conditions for one detector. An input's first byte picks one, and the rest is a fragment's payload.
std::array<std::shared_ptr<const ConditionsSet>, 2> make_variants(const std::string& name) {
  const World world;
  world.generate(0.0002);
  std::string map = "fed,channel,det_id\n";
  for (u32 channel = 0; channel < 6; ++channel) map += fmt::format("2610,{},{}\n", 2 * channel, 838'928'402 + channel);
  world.write("conditions/ecal/channel_map.csv", map);
  const std::map<std::string, std::string> other{{"strips",
                                                  "match_cmssw = true\nmax_sequential_holes = 3\nmax_adjacent_bad = "
                                                  "2\nmin_charge_per_cm = 900\nmax_cluster_size = 40"},
                                                 {"ecal", "match_cmssw = true\nmin_energy = 0"},
                                                 {"hgcal", "input = 'uncalibrated'\nfeds = [3000]"}};
  require(other.contains(name), "the target exists");
  world.configure("[" + name + "]\n");
  const auto first = world.conditions();
  world.configure("[" + name + "]\n" + other.at(name));
  return {first, world.conditions()};
}

std::vector<ByteVector> make_seeds(const std::string& name,
                                   std::span<const std::shared_ptr<const ConditionsSet>> variants) {
  std::vector<ByteVector> seeds;
  for (u8 variant = 0; variant < 2; ++variant) {
    for (const bool other : {false, true}) {
      const emulator::Model model{.occupancy = name == "hgcal" && variant == 1 ? 0.01 : 1,
                                  .feds = 1,
                                  .lite_dtu = other,
                                  .pedestals = other && name == "hgcal"};
      const ByteVector fragment = emulator::make_scene(*variants[variant], model, {1, 1}, 1).payload;
      const std::ptrdiff_t framing = name == "strips" ? 8 : 16;
      seeds.push_back(concatenated({{variant}, {fragment.begin() + framing, fragment.end() - framing}}));
    }
  }
  emulator::FedSamples samples;
  samples[0] = {{3, 100}, {4, 200}, {255, 90}};
  samples[1] = {{0, 80}};
  for (const u32 mode : {0x3U, 0x5U, 0xCU, 0xFU}) {
    if (name == "strips")
      seeds.push_back(concatenated({{1}, emulator::encode_strips(samples, {mode, 0xEA, false, mode == 0x5})}));
  }
  return seeds;
}

}  // namespace

FuzzTarget detector_target(const std::string& name) {
  const auto variants = make_variants(name);
  return {make_seeds(name, variants), [=](Bytes input) {
            if (input.empty()) return false;
            const Interval& interval = *variants.at(input[0] % 2)->at({1, 1});
            ByteVector payload{input.begin() + 1, input.end()};
            if (name == "hgcal" && !bit(input[0], 7)) mend_packet_crcs(payload);
            bool sound = false;
            for_each_detector([&]<typename Detector>(Detector, std::size_t index) {
              if (Detector::name != name) return;
              ByteVector fragment;
              (Detector::kind == FragmentKind::legacy ? emulator::append_legacy_fragment
                                                      : emulator::append_rocket_fragment)(fragment, 50, {}, payload);
              const SectionConstants section = interval.section_constants({1, 1})[index];
              sound = PassComparison<Detector>{index,
                                               *interval.calibration(index),
                                               section ? std::span{*section} : std::span<const float>{},
                                               {fragment.begin(), fragment.end()}}
                          .run();
            });
            return sound;
          }};
}

}  // namespace trigfarm::test
