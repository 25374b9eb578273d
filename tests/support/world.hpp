#pragma once

#include "common/temporary_folder.hpp"
#include "daemon/config.hpp"
#include "emulator/synthetic.hpp"
#include "engine/backend.hpp"
#include "results/batch_reader.hpp"

namespace trigfarm::test {

/// Bytes from hexadecimal digits; spaces are ignored.
ByteVector hex(std::string_view digits);
/// The message of the exception that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);
/// Run 1, lumi 1.
Event event_with(ByteVector payload, u64 number = 1);
ByteVector concatenated(const std::vector<ByteVector>& pieces);
/// Changes, cuts, repeats or overwrites some bytes.
void mutate(ByteVector& bytes, emulator::Random& random);
/// Gives each packet in an HGCal payload a right CRC, so that a mutation reaches the parser behind it.
void mend_packet_crcs(ByteVector& payload);
/// Null if it is "gpu" and there is none.
std::unique_ptr<Backend> make_backend(const std::string& name);

/// The rows of a table, without its header.
std::string rows_of(std::string_view table, const std::vector<BatchReader>& batches);

/// A folder with a configuration and conditions, and the engine to run on them. Reused buffers are filled with junk.
class World {
 public:
  explicit World(const std::string& toml = "", std::shared_ptr<const Backend> backend = make_backend("cpu"));

  [[nodiscard]] fs::path path(const std::string& name) const { return folder_.path() / name; }
  void write(const std::string& name, std::string_view text) const { write_file(path(name), bytes_of(text)); }
  void configure(const std::string& toml) const { write("trigfarm.toml", toml); }
  /// Switches on all three detectors, with made-up conditions.
  void generate(double scale, const std::string& more_toml = "") const;

  [[nodiscard]] Config config(std::vector<std::string> overrides = {}) const;
  [[nodiscard]] std::shared_ptr<const ConditionsSet> conditions() const;
  [[nodiscard]] std::vector<Event> events(std::size_t count, const emulator::Model& model = {}) const;
  /// Publishes every table and column of the detectors that are on.
  [[nodiscard]] std::vector<BatchReader> run(const std::vector<Event>& events,
                                             const std::vector<std::string>& overrides = {}) const;
  [[nodiscard]] std::vector<BatchReader> run_with(const Config& own, const std::vector<Event>& events) const;
  [[nodiscard]] std::string table(std::string_view name, const std::vector<Event>& events) const {
    return rows_of(name, run(events));
  }

  void use(std::shared_ptr<const Backend> backend) { backend_ = std::move(backend); }

 private:
  TemporaryFolder folder_;
  std::shared_ptr<const Backend> backend_;
};

}  // namespace trigfarm::test
