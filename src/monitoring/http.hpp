#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/clock.hpp"
#include "net/address.hpp"

namespace trigfarm {

struct HttpReply {
  unsigned status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
};

/// A read-only HTTP server on a thread of its own, with limits on size, time and connections.
class HttpServer {
 public:
  /// Gets the path without any query.
  using Handler = std::function<HttpReply(std::string_view path)>;

  HttpServer(const HostAndPort& address, Handler handler);
  ~HttpServer();

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// A GET, or with a body a POST. Throws an Error if no reply comes in time.
HttpReply http_request(const HostAndPort& server, const std::string& target, const std::string& body, Seconds timeout);

}  // namespace trigfarm
