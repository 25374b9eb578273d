#include "emulator/synthetic.hpp"

#include <map>

#include "common/error.hpp"
#include "common/text.hpp"
#include "common/thread_pool.hpp"
#include "reco/catalogue.hpp"

namespace trigfarm::emulator {
namespace {

struct Generators {
  ConditionsGenerator* conditions;
  FragmentGenerator* fragments;
};

const Generators& generators_of(const std::string& detector) {
  static const std::map<std::string, Generators> by_name{{"strips", {generate_strip_conditions, add_strip_fragments}},
                                                         {"ecal", {generate_ecal_conditions, add_ecal_fragments}},
                                                         {"hgcal", {generate_hgcal_conditions, add_hgcal_fragments}}};
  if (!by_name.contains(detector)) fail("there is no detector {}", quote(detector));
  return by_name.at(detector);
}

}  // namespace

void generate_conditions(const fs::path& root, const std::vector<std::string>& detector_names, double scale, u64 seed) {
  for (const std::string& name : detector_names) {
    generators_of(name);
    if (fs::exists(root / name) && !fs::is_empty(root / name)) {
      fail("{}: holds files already; remove them, or generate elsewhere", (root / name).string());
    }
  }
  for (const std::string& name : detector_names) {
    Random random{seed};
    generators_of(name).conditions(root / name, scale, random);
  }
}

Scene make_scene(const ConditionsSet& conditions, const Model& model, Section section, u64 number) {
  const Interval& interval = *conditions.at(section);
  if (!interval.gaps().empty())
    fail("cannot emulate run {}: {}; choose another with --run", section.run, interval.gaps());
  Scene scene{.model = model, .section = section, .random = Random{(model.seed << 32) + number}};
  scene.trigger = {number, scene.random.below(3564), static_cast<u32>(number)};
  for (std::size_t detector = 0; detector < detectors().size(); ++detector) {
    const Calibration* calibration = interval.calibration(detector);
    if (calibration != nullptr) generators_of(detectors()[detector].name).fragments(*calibration, scene);
  }
  return scene;
}

std::vector<Event> make_events(const ConditionsSet& conditions, const Model& model, Section section,
                               std::size_t count) {
  std::vector<Event> events(count);
  ThreadPool{available_cores()}.for_each(count, [&](std::size_t index) {
    const auto payload = std::make_shared<const ByteVector>(make_scene(conditions, model, section, index + 1).payload);
    events[index] = event_of(make_record({section.run, index + 1}, section.lumi, *payload), payload);
  });
  return events;
}

}  // namespace trigfarm::emulator
