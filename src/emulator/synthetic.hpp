#pragma once

#include "emulator/scene.hpp"
#include "readout/event.hpp"
#include "reco/conditions_set.hpp"

namespace trigfarm::emulator {

/// Writes the conditions of the detectors named, each to its folder under `root`. Throws rather than overwrite any.
void generate_conditions(const fs::path& root, const std::vector<std::string>& detector_names, double scale, u64 seed);

/// The same seed and number give the same event.
Scene make_scene(const ConditionsSet& conditions, const Model& model, Section section, u64 number);

/// Events numbered from 1.
std::vector<Event> make_events(const ConditionsSet& conditions, const Model& model, Section section, std::size_t count);

}  // namespace trigfarm::emulator
