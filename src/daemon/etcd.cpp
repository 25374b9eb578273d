#include "daemon/etcd.hpp"

#include <openssl/evp.h>

#include <nlohmann/json.hpp>

#include "common/error.hpp"
#include "common/text.hpp"
#include "monitoring/http.hpp"

namespace trigfarm {
namespace {

using Json = nlohmann::json;

constexpr Seconds timeout{0.7};

std::string to_base64(const std::string& text) {
  ByteVector out(((text.size() + 2) / 3 * 4) + 1);
  out.resize(EVP_EncodeBlock(out.data(), bytes_of(text).data(), static_cast<int>(text.size())));
  return std::string{text_of(out)};
}

std::string from_base64(const std::string& text) {
  ByteVector out(text.size());
  const int size = EVP_DecodeBlock(out.data(), bytes_of(text).data(), static_cast<int>(text.size()));
  out.resize(std::max<i64>(size - std::ranges::count(text, '='), 0));
  return std::string{text_of(out)};
}

/// Applies `read` to a reply, and turns a surprise in it into an Error.
template <typename Read>
auto read_reply(const std::string& reply, Read read) {
  try {
    return read(Json::parse(reply));
  } catch (const Json::exception&) {
    fail("etcd gave an unexpected reply: {}", quote(reply));
  }
}

}  // namespace

MemberList::MemberList(const Config& config) : prefix_{"/trigfarm/" + config.farm.name + "/nodes/"} {
  for (const std::string& server : config.farm.etcd) {
    servers_.push_back(parse_host_and_port(server));
    if (!is_loopback_host(servers_.back().host) && !config.security.trusted_network) {
      fail(
          "[farm] etcd {} is beyond loopback, and CURVE keys do not cover it. Set [security] trusted_network = true, "
          "or reach "
          "it through a TLS proxy on this machine",
          quote(server));
    }
  }
}

std::string MemberList::post(const std::string& target, const std::string& body) {
  for (std::size_t tries = 1;; ++tries) {
    try {
      HttpReply reply = http_request(servers_[current_], target, body, timeout);
      if (reply.status != 200) fail("etcd answered {} to {}: {}", reply.status, target, quote(reply.body));
      return std::move(reply.body);
    } catch (const Error&) {
      current_ = (current_ + 1) % servers_.size();
      if (tries == servers_.size()) throw;
    }
  }
}

std::map<std::string, Member> MemberList::members() {
  std::string end = prefix_;
  ++end.back();
  const std::string reply =
      post("/v3/kv/range", Json{{"key", to_base64(prefix_)}, {"range_end", to_base64(end)}}.dump());
  return read_reply(reply, [&](const Json& range) {
    std::map<std::string, Member> members;
    for (const Json& entry : range.value("kvs", Json::array())) {
      const Json value = Json::parse(from_base64(entry.value("value", "")), nullptr, false);
      const std::string key = from_base64(entry.at("key"));
      if (!value.is_object() || !key.starts_with(prefix_)) continue;
      members[key.substr(prefix_.size())] = {std::clamp(value.value("weight", 0.0), 0.0, 1000.0),
                                             value.value("results", ""), value.value("slices", u16{0}),
                                             value.value("instance", "")};
    }
    return members;
  });
}

std::string MemberList::grant_lease(i64 seconds) {
  return read_reply(post("/v3/lease/grant", Json{{"TTL", seconds}}.dump()),
                    [](const Json& lease) { return lease.at("ID").get<std::string>(); });
}

bool MemberList::keep_alive(const std::string& lease) {
  // The reply for an expired lease differs only in having no TTL.
  return read_reply(post("/v3/lease/keepalive", Json{{"ID", lease}}.dump()),
                    [](const Json& reply) { return reply.at("result").contains("TTL"); });
}

void MemberList::revoke(const std::string& lease) { post("/v3/lease/revoke", Json{{"ID", lease}}.dump()); }

void MemberList::put(const std::string& node, const Member& member, const std::string& lease) {
  const Json value{
      {"weight", member.weight}, {"results", member.results}, {"slices", member.slices}, {"instance", member.instance}};
  post("/v3/kv/put",
       Json{{"key", to_base64(prefix_ + node)}, {"value", to_base64(value.dump())}, {"lease", lease}}.dump());
}

}  // namespace trigfarm
