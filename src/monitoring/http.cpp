#include "monitoring/http.hpp"

#include <list>
#include <thread>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>

#include "common/error.hpp"

namespace trigfarm {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::ip::tcp;
using namespace std::chrono_literals;

constexpr std::size_t most_connections = 64;
constexpr u32 largest_request = 8192;
constexpr auto connection_time = 5s;

/// One request and its reply.
class Session : public std::enable_shared_from_this<Session> {
 public:
  Session(tcp::socket socket, const HttpServer::Handler& handler) : stream_{std::move(socket)}, handler_{&handler} {
    parser_.header_limit(largest_request);
    parser_.body_limit(largest_request);
  }

  void start() {
    stream_.expires_after(connection_time);
    http::async_read(stream_, buffer_, parser_,
                     [self = shared_from_this()](beast::error_code error, std::size_t) { self->answer(error); });
  }

  void close() { stream_.close(); }

 private:
  HttpReply reply_to(beast::error_code error) {
    if (error) return {error == http::error::header_limit ? 431U : 400U, "bad request\n"};
    const auto& request = parser_.get();
    if (request.method() != http::verb::get && request.method() != http::verb::head)
      return {405, "this server is read-only\n"};
    const std::string_view target{request.target().data(), request.target().size()};
    return (*handler_)(target.substr(0, target.find('?')));
  }

  void answer(beast::error_code error) {
    HttpReply reply = reply_to(error);
    response_.result(reply.status);
    response_.set(http::field::content_type, reply.content_type);
    response_.set(http::field::cache_control, "no-store");
    response_.set(http::field::allow, "GET, HEAD");
    response_.set("X-Content-Type-Options", "nosniff");
    response_.set(
        "Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:");
    response_.keep_alive(false);
    response_.content_length(reply.body.size());
    if (error || parser_.get().method() != http::verb::head) response_.body() = std::move(reply.body);
    http::async_write(stream_, response_, [self = shared_from_this()](beast::error_code, std::size_t) {});
  }

  beast::tcp_stream stream_;
  const HttpServer::Handler* handler_;
  beast::flat_buffer buffer_{std::size_t{2} * largest_request};
  http::request_parser<http::string_body> parser_;
  http::response<http::string_body> response_;
};

tcp::endpoint resolve(asio::io_context& io, const HostAndPort& address) {
  if (address.host == "*") return {tcp::v4(), address.port};
  return *tcp::resolver{io}
              .resolve(address.host == "localhost" ? "127.0.0.1" : address.host, std::to_string(address.port))
              .begin();
}

}  // namespace

class HttpServer::State {
 public:
  State(const HostAndPort& address, Handler handler)
      : handler_{std::move(handler)}, acceptor_{io_, resolve(io_, address)} {
    accept();
    thread_ = std::jthread{[this] { io_.run(); }};
  }
  ~State() { io_.stop(); }

 private:
  void accept() {
    acceptor_.async_accept([this](beast::error_code error, tcp::socket socket) {
      if (error) {  // Out of descriptors, most likely, which trying again at once would not cure.
        retry_.expires_after(100ms);
        retry_.async_wait([this](beast::error_code) { accept(); });
        return;
      }
      // The oldest connection makes way, so that idle ones cannot lock a health check out.
      std::erase_if(sessions_, [](const auto& session) { return session.expired(); });
      if (sessions_.size() == most_connections) {
        sessions_.front().lock()->close();
        sessions_.pop_front();
      }
      const auto session = std::make_shared<Session>(std::move(socket), handler_);
      sessions_.push_back(session);
      session->start();
      accept();
    });
  }

  Handler handler_;
  asio::io_context io_{1};
  tcp::acceptor acceptor_;
  asio::steady_timer retry_{io_};
  std::list<std::weak_ptr<Session>> sessions_;
  std::jthread thread_;
};

HttpServer::HttpServer(const HostAndPort& address, Handler handler) {
  try {
    state_ = std::make_unique<State>(address, std::move(handler));
  } catch (const boost::system::system_error& error) {
    fail("cannot listen on {}:{}: {}", address.host, address.port, error.code().message());
  }
}

HttpServer::~HttpServer() = default;

HttpReply http_request(const HostAndPort& server, const std::string& target, const std::string& body,
                       Seconds timeout) try {
  http::request<http::string_body> request{body.empty() ? http::verb::get : http::verb::post, target, 11, body};
  request.set(http::field::host, server.host);
  request.prepare_payload();
  beast::flat_buffer buffer;
  http::response<http::string_body> response;

  asio::io_context io{1};
  beast::tcp_stream stream{io};
  const auto check = [](beast::error_code error, auto&&...) {
    if (error) throw boost::system::system_error{error};
  };
  const auto finish_step = [&] {
    io.run();
    io.restart();
  };
  stream.expires_after(clock_duration(timeout));  // Only asynchronous calls honour it.
  stream.async_connect(resolve(io, server), check);
  finish_step();
  http::async_write(stream, request, check);
  finish_step();
  http::async_read(stream, buffer, response, check);
  finish_step();
  return {response.result_int(), std::move(response.body())};
} catch (const boost::system::system_error& error) {
  fail("no answer from {}:{}: {}", server.host, server.port, error.code().message());
}

}  // namespace trigfarm
