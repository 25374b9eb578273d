#pragma once

#include "common/bytes.hpp"
#include "net/security.hpp"

namespace trigfarm::bench {

/// A short, fixed queue in the kernel is faster, but drops segments when its reader stalls. A node does without it.
enum class ReceiveQueue : u8 { growing, fixed };

/// Events a second through a bare ZeroMQ relay on loopback TCP, at the best of several settings. Senders copy nothing;
/// the relay copies each byte once, and sends on `bytes_out` for each event with no work done.
double best_relay_rate(double bytes_in, double bytes_out, const Security& security, ReceiveQueue queue, double seconds);

}  // namespace trigfarm::bench
