#include "daemon/node.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace trigfarm {
namespace {

Config servable(Config config) {
  config.require_servable();
  return config;
}

}  // namespace

Node::Node(Config config, std::unique_ptr<Backend> backend)
    : config_{servable(std::move(config))},
      backend_{std::move(backend)},
      standby_{backend_->name() == "cpu" ? nullptr : make_cpu_backend(config_.resources.threads)},
      metrics_{fault_names(), config_.readout.sources.size(), config_.results.groups},
      books_{metrics_},
      board_{config_, metrics_, books_},
      conditions_{config_, *backend_, metrics_},
      quarantine_{config_.resources.save_path},
      mailboxes_(config_.resources.lanes),
      pool_{backend_->allocate(config_.results.pool_bytes),
            [this] {
              for (const LaneMailbox& mailbox : mailboxes_) mailbox.wakeup().ring();
            }},
      network_{config_.security, config_.resources.io_threads},
      publisher_{config_, network_, metrics_, books_},
      tap_{config_, network_,
           [this] {
             const std::scoped_lock lock{parts_mutex_};
             return complete_ ? board_.sample(state()) : "";
           }},
      engine_{engine_setup()},
      lane_slices_(config_.resources.lanes) {
  if (standby_ && config_.resources.cross_check_period > Seconds{0}) cross_check_.emplace(config_, metrics_);
  const Lane::Parts parts{&config_,  &network_,    backend_.get(), &engine_,
                          &pool_,    &conditions_, &publisher_,    &tap_,
                          &metrics_, &books_,      &quarantine_,   cross_check_ ? &*cross_check_ : nullptr};
  for (LaneMailbox& mailbox : mailboxes_) lanes_.emplace_back(parts, lanes_.size(), mailbox);

  if (config_.farm.etcd.empty()) {
    std::set<u16> all;
    for (u16 slice = 0; slice < config_.readout.slices; ++slice) all.insert(slice);
    assign(all);
  } else {
    farm_.emplace(config_, [this](const std::set<u16>& slices) { assign(slices); });
  }
  if (!config_.monitoring.listen.empty()) {
    http_.emplace(parse_host_and_port(config_.monitoring.listen),
                  [this](std::string_view path) { return board_.answer(path, state(), tap_); });
  }
  const std::scoped_lock lock{parts_mutex_};
  complete_ = true;
}

Node::~Node() {
  const std::scoped_lock lock{parts_mutex_};
  complete_ = false;
}

Engine::Setup Node::engine_setup() {
  return {.options = &config_.engine,
          .backend = backend_.get(),
          .pool = &pool_,
          .streams = config_.resources.all_streams(),
          .lanes = config_.resources.lanes,
          .conditions = [this] { return conditions_.current(); },
          .standby = standby_.get(),
          .on_device_error =
              [this](std::span<const Event> events, const DeviceError& error) {
                spdlog::critical("{}; the CPU finishes what is under way, and the node then exits", error.what());
                quarantine_.save(events);
                metrics_.device_errors.Increment();
              },
          .on_progress = [this](std::size_t lane) { mailboxes_[lane].wakeup().ring(); }};
}

void Node::assign(const std::set<u16>& slices) {
  if (draining_) return;
  // A slice stays in its lane, for moving it would repeat its events. A new one goes to the lane with the fewest.
  std::set<u16> unplaced = slices;
  for (std::set<u16>& own : lane_slices_) std::erase_if(own, [&](u16 slice) { return unplaced.erase(slice) == 0; });
  for (const u16 slice : unplaced) std::ranges::min_element(lane_slices_, {}, &std::set<u16>::size)->insert(slice);
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane) lanes_[lane].set_slices(lane_slices_[lane]);
  slices_.set(slices);
}

NodeState Node::state() const {
  NodeState state{.draining = draining_,
                  .backend = backend_->name(),
                  .device = backend_->description(),
                  .slices = slices_.get(),
                  .publisher = publisher_.report(),
                  .conditions = conditions_.report(),
                  .farm = farm_ ? farm_->report() : FarmMembership::Report{},
                  .pool_bytes = pool_.used(),
                  .pool_is_full = !pool_.has_room(),
                  .refused_clients = network_.refused_clients()};
  for (const Lane& lane : lanes_) state.lanes.push_back(lane.report());
  return state;
}

void Node::rethrow_failure() const {
  publisher_.rethrow_failure();
  tap_.rethrow_failure();
  engine_.rethrow_failure();
  for (const Lane& lane : lanes_) lane.rethrow_failure();
  if (cross_check_) cross_check_->rethrow_failure();
  if (farm_) farm_->rethrow_failure();
}

u64 Node::drain(const std::function<bool()>& keep_waiting) {
  draining_ = true;
  for (Lane& lane : lanes_) lane.drain();
  const auto start = Clock::now();
  while (true) {
    rethrow_failure();
    const NodeState now = state();
    const bool processed = std::ranges::all_of(now.lanes, &Lane::Report::processed_all);
    if (processed) quarantine_.mark_survived();
    const bool nobody_listens = seconds_since(start) > 1 &&
                                std::ranges::count(now.publisher.groups, 0U, &Publisher::GroupReport::consumers) > 0;
    const bool time_is_up = processed && (nobody_listens || Clock::now() - start >= config_.results.drain_time);
    if (std::ranges::all_of(now.lanes, &Lane::Report::drained) || time_is_up || now.stalled_s() >= hung_after_s ||
        !keep_waiting())
      break;
  }
  quarantine_.mark_survived();
  return books_.in_flight();
}

}  // namespace trigfarm
