#include "support/testing.hpp"

namespace trigfarm::test {
namespace {

std::string config_error(const std::string& toml) {
  return error_of([&] { World{toml}.config().require_servable(); });
}

TEST(Config, NamesTheLineAndTheNearestKey) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"[strips]\n\nseed_treshold = 3",
       "trigfarm.toml:3: unknown key 'seed_treshold' in [strips]; the nearest known key is 'seed_threshold'"},
      {"\n[Strip]", "trigfarm.toml:2: unknown table 'Strip'; the nearest known table is [strips]"},
      {"slices = 2", "trigfarm.toml:1: the key 'slices' must stand under the name of its table"},
      {"[readout]\nslices = 0", "trigfarm.toml:2: [readout] slices: 0 is outside the range 1 to 4096"},
      {"[readout]\nslices = '2'", "must be a whole number, without quotes"},
      {"[readout\n", "trigfarm.toml:1:"},
      {"[readout]\nsources = ['tcp://127.0.0.1']", "must end in HOST:PORT"},
      {"[readout]\nsources = ['ipc://a', 'ipc://a']", "is listed twice"},
      {"[strips]\nmin_charge_per_cm = nan", "nan is outside the range"},
      {"[ecal]\ntime_weights = [1, 2]", "needs 16 numbers"},
      {"[hgcal]\ninput = 'raw'", "'raw' is not one of: econd, uncalibrated"},
      {"[results]\ntables = ['ecal_hits']", "ecal_hits needs the table [ecal]"},
      {"[farm]\nnode = 'a'", "a farm needs at least one address"},
      {"[case]\nanything = 1", "[readout] sources is missing"}};
  for (const auto& [toml, message] : cases) EXPECT_TRUE(contains(config_error(toml), message));
}

TEST(Config, IsClosedByDefault) {
  const std::string source =
      "[readout]\nsources = ['tcp://localhost:1', 'tcp://[::1]:1', 'tcp://127.9.9.9:1', 'ipc://a']\n";
  EXPECT_EQ(config_error(source), "no error");
  for (const char* host : {"*", "0.0.0.0", "eth0", "127.0.0.1.example", "127.0.0.1:1;example"}) {
    const std::string open = fmt::format("{}[results]\nbind = 'tcp://{}:5700'\n", source, host);
    EXPECT_TRUE(contains(config_error(open), "is beyond loopback. Set [security] secret_key"));
    EXPECT_EQ(config_error(open + "[security]\ntrusted_network = true"), "no error");
  }
  const std::string http = source + "[security]\ntrusted_network = true\n[monitoring]\nlisten = '0.0.0.0:5780'\n";
  EXPECT_TRUE(contains(config_error(http), "Set [monitoring] allow_remote = true"));
  EXPECT_EQ(config_error(http + "allow_remote = true"), "no error");
}

}  // namespace
}  // namespace trigfarm::test
