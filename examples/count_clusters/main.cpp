// Prints the strip clusters and their charge in each event:  count_clusters ADDRESS GROUP EVENTS
#include <iostream>

#include <trigfarm/trigfarm.hpp>

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument{"usage: count_clusters ADDRESS GROUP EVENTS"};
  trigfarm::Consumer consumer{{.group = argv[2]}};
  consumer.connect(argv[1]);  // tcp:// or ipc://
  trigfarm::RepeatFilter filter;

  for (long left = std::stol(argv[3]); left > 0;) {
    const auto delivery = consumer.receive(std::chrono::milliseconds{500});
    if (!delivery) continue;
    for (const std::size_t row : filter.admit(delivery->batch)) {
      const auto clusters = trigfarm::strips::read_clusters(delivery->batch, row);
      unsigned long charge = 0;
      for (const auto& cluster : clusters) charge += cluster.charge();
      std::cout << delivery->batch.key(row).event << ' ' << clusters.size() << ' ' << charge << '\n';
      --left;
    }
    std::cout.flush();
    consumer.acknowledge(*delivery);  // Only now may the sources forget these events.
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
