#pragma once

#include "common/error.hpp"
#include "net/network.hpp"
#include "results/batch_reader.hpp"

namespace trigfarm {

/// The batch in the frames `results`, header and body. Throws an Error if they are anything else.
inline BatchReader batch_from_frames(std::vector<zmq::message_t> frames) {
  if (frames.size() != 3 || frames[0].to_string_view() != "results") fail("a message is not a batch of results");
  BatchHeader header = parse_batch_header(frames[1].to_string_view());
  const auto message = std::make_shared<zmq::message_t>(std::move(frames[2]));
  const Bytes body = bytes_of(*message);
  if (reinterpret_cast<std::uintptr_t>(body.data()) % column_alignment == 0)
    return BatchReader{{std::move(header), body, message}};
  const auto copy = std::make_shared<ByteVector>(body.begin(), body.end());  // ZeroMQ packs small frames together.
  return BatchReader{{std::move(header), *copy, copy}};
}

}  // namespace trigfarm
