#pragma once

#include "net/security.hpp"

namespace trigfarm::bench {

/// Events a second through a bare ZeroMQ relay on loopback TCP, at the best of several settings. Senders copy nothing;
/// the relay copies each byte once, and sends on `bytes_out` for each event with no work done.
double best_relay_rate(double bytes_in, double bytes_out, const Security& security, double seconds);

}  // namespace trigfarm::bench
