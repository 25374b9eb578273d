#include "daemon/tap.hpp"

namespace trigfarm {
namespace {

using namespace std::chrono_literals;

constexpr auto sample_period = 250ms;
constexpr double plot_memory = 0.97;
constexpr std::size_t plotted_bytes = mebibyte / 2;

}  // namespace

Tap::Tap(const Config& config, Network& network, std::function<std::string()> each_second)
    : each_second_{std::move(each_second)} {
  if (!config.results.tap.empty()) {
    // To its peers an XPUB is a PUB. It tells whether anybody listens, which saves copying batches for nobody.
    socket_ = network.make_socket(zmq::socket_type::xpub);
    socket_->set(zmq::sockopt::sndhwm, 4);
    socket_->set(zmq::sockopt::maxmsgsize, i64{4096});
    network.bind(*socket_, config.results.tap);
  }
  std::vector<Plot> plots;
  for (std::size_t detector = 0; detector < detectors().size(); ++detector) {
    for (const Table& table : detectors()[detector].tables) {
      if (table.plots.empty() || !config.engine.publication.has_table(detector, table.name)) continue;
      plotted_tables_.push_back(&table);
      plots.insert(plots.end(), table.plots.begin(), table.plots.end());
    }
  }
  plots_.set(std::move(plots));
  worker_ = Worker{[this](const std::stop_token& stop) { serve(stop); }};
}

void Tap::offer(const ResultBatch& batch) {
  if (wanted_.load(std::memory_order_relaxed) && wanted_.exchange(false)) sample_.put(batch);
}

void Tap::serve(const std::stop_token& stop) {
  auto next_second = Clock::now() + 1s;
  for (bool plots_due = true; !stop.stop_requested();) {
    auto batch = sample_.take(stop, next_second);
    read_subscriptions();
    if (batch) {
      if (!result_topics_.empty()) send(*batch);
      if (std::exchange(plots_due, false)) fill_plots(*batch);
      batch.reset();
      wanted_ = sleep_for(stop, std::min<Clock::duration>(sample_period, next_second - Clock::now()));
    }
    if (Clock::now() < next_second) continue;
    next_second = Clock::now() + 1s;
    plots_due = true;
    const std::string metrics = each_second_();
    if (!socket_ || metrics.empty()) continue;
    socket_->send(zmq::str_buffer("metrics"), zmq::send_flags::sndmore);
    socket_->send(zmq::buffer(metrics));
  }
}

void Tap::read_subscriptions() {
  for (zmq::message_t notice; socket_ && socket_->recv(notice, zmq::recv_flags::dontwait);) {
    const std::string_view text = notice.to_string_view();
    if (text.empty() || !std::string_view{"results"}.starts_with(text.substr(1))) continue;
    if (text.front() == 1) result_topics_.insert(text.size());
    if (text.front() == 0) result_topics_.erase(text.size());
  }
}

void Tap::send(const ResultBatch& batch) {
  if (!socket_) return;
  const std::string header = to_json(batch.header);
  socket_->send(zmq::str_buffer("results"), zmq::send_flags::sndmore);
  socket_->send(zmq::buffer(header), zmq::send_flags::sndmore);
  socket_->send(zmq::const_buffer{batch.body.data(), batch.body.size()});
}

void Tap::fill_plots(const ResultBatch& batch) {
  const BatchReader reader{batch};
  const std::size_t events = std::min(reader.events(), 1 + (plotted_bytes * reader.events() / (batch.body.size() + 1)));
  std::vector<Plot> plots = plots_.get();
  for (Plot& plot : plots) {
    for (double& count : plot.counts) count *= plot_memory;
  }
  std::span<Plot> rest = plots;
  for (const Table* table : plotted_tables_) {
    for (std::size_t row = 0; row < events; ++row) table->fill_plots(reader, row, rest);
    rest = rest.subspan(table->plots.size());
  }
  plots_.set(std::move(plots));
}

}  // namespace trigfarm
