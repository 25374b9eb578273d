#pragma once

#include "cli/commands.hpp"
#include "daemon/config.hpp"
#include "emulator/scene.hpp"
#include "engine/reconstruct.hpp"

// Steps that several commands share.
namespace trigfarm::cli {

inline Config load_config(const Common& common) { return trigfarm::load_config(common.config, common.overrides); }

/// `auto` takes a GPU if there is one, and says what it chose.
std::unique_ptr<Backend> choose_backend(const std::string& name, const Config::Resources& resources);

emulator::Model model_of(const Events& events);
/// The files' events, or synthetic ones that fit the configuration's conditions.
std::vector<Event> load_events(const Config& config, const Events& events);

/// Writes generated conditions, and a configuration for them, to a folder. Returns the configuration's path.
fs::path write_generated_setup(const fs::path& folder, const std::vector<std::string>& detector_names, double scale);
/// Overrides that put the sources, the results and the HTTP server on free ports of this machine, with no farm.
std::vector<std::string> loopback_overrides(std::size_t sources);

/// Runs .raw files through the engine, and gives `take` the results in file order. An unreadable file throws once all
/// before the damage has been taken.
void process_files(const Config& config, std::shared_ptr<const ConditionsSet> conditions,
                   const std::string& backend_name, const std::vector<fs::path>& files, bool show_progress,
                   const std::function<void(Result)>& take);

}  // namespace trigfarm::cli
