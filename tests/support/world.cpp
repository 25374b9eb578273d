#include "support/world.hpp"

#include <algorithm>

#include "engine/engine.hpp"
#include "gpu/backend.hpp"
#include "reco/hgcal/packet.hpp"

namespace trigfarm::test {

ByteVector hex(std::string_view digits) {
  std::string packed{digits};
  std::erase(packed, ' ');
  ByteVector bytes;
  for (std::size_t at = 0; at < packed.size(); at += 2)
    bytes.push_back(static_cast<u8>(std::stoi(packed.substr(at, 2), nullptr, 16)));
  return bytes;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "no error";
}

Event event_with(ByteVector payload, u64 number) {
  const auto owner = std::make_shared<const ByteVector>(std::move(payload));
  return event_of(make_record({1, number}, 1, *owner), owner);
}

ByteVector concatenated(const std::vector<ByteVector>& pieces) {
  ByteVector all;
  for (const ByteVector& piece : pieces) append_bytes(all, piece);
  return all;
}

void mutate(ByteVector& bytes, emulator::Random& random) {
  for (u32 changes = 1 + random.below(3); changes > 0 && !bytes.empty(); --changes) {
    // Headers lie at the start, so that is hit more often.
    const std::size_t at = random.below(random.chance(0.3) ? std::min<std::size_t>(bytes.size(), 64) : bytes.size());
    const auto stretch = std::span{bytes}.subspan(at, std::min<std::size_t>(1 + random.below(24), bytes.size() - at));
    const u32 kind = random.below(20);
    if (kind < 9) bytes[at] ^= 1U << random.below(8);
    if (kind >= 9 && kind < 15) bytes[at] = static_cast<u8>(random.below(256));
    if (kind == 15 || kind == 16) std::ranges::fill(stretch, kind == 15 ? 0x00 : 0xFF);
    if (kind == 17) std::ranges::reverse(stretch);
    if (kind == 18) bytes.resize(at);
    if (kind == 19) append_bytes(bytes, ByteVector{stretch.begin(), stretch.end()});
  }
}

void mend_packet_crcs(ByteVector& payload) {
  static constexpr hgcal::CrcTable table = hgcal::make_crc_table();
  for (std::size_t offset = 0; offset + 8 <= payload.size(); offset += 8) {
    const hgcal::PacketHeader header{load<u32>(payload, offset + 4)};
    if (header.marker() != 0x154 || header.length() == 0 || offset + (std::size_t{8} * header.size()) > payload.size())
      continue;
    const u32 words = header.length() - 1;
    store(payload, offset + 8 + (std::size_t{4} * (words ^ 1)),
          hgcal::PacketBody{Bytes{payload}.subspan(offset + 8), words}.crc(table));
  }
}

std::unique_ptr<Backend> make_backend(const std::string& name) {
  try {
    return name == "cpu" ? make_cpu_backend(3) : make_gpu_backend();
  } catch (const NoDevice&) {
    return nullptr;
  }
}

std::string rows_of(std::string_view table, const std::vector<BatchReader>& batches) {
  CsvWriter out;
  for (const BatchReader& batch : batches) {
    for (std::size_t row = 0; row < batch.events(); ++row)
      find_table(table).write(batch, row, std::to_string(batch.key(row).event), out);
  }
  return std::string{out.text()};
}

World::World(const std::string& toml, std::shared_ptr<const Backend> backend) : backend_{std::move(backend)} {
  configure(toml);
}

void World::generate(double scale, const std::string& more_toml) const {
  emulator::generate_conditions(path("conditions"), {"strips", "ecal", "hgcal"}, scale, 1);
  configure("[strips]\n[ecal]\n[hgcal]\n" + more_toml);
}

Config World::config(std::vector<std::string> overrides) const {
  overrides.insert(overrides.begin(), {"engine.poison_buffers=true", "engine.max_event_mib=8", "results.pool_mib=32"});
  return load_config(path("trigfarm.toml"), overrides);
}

std::shared_ptr<const ConditionsSet> World::conditions() const {
  return std::make_shared<const ConditionsSet>(config().conditions);
}

std::vector<Event> World::events(std::size_t count, const emulator::Model& model) const {
  return emulator::make_events(*conditions(), model, {1, 1}, count);
}

std::vector<BatchReader> World::run(const std::vector<Event>& events, const std::vector<std::string>& overrides) const {
  Config own = config(overrides);
  for (const DetectorSetup& setup : own.conditions.detectors) {
    for (const Table& table : detectors()[setup.detector].tables) own.engine.publication.add(table.name, true);
  }
  return run_with(own, events);
}

std::vector<BatchReader> World::run_with(const Config& own, const std::vector<Event>& events) const {
  auto constants = std::make_shared<const ConditionsSet>(own.conditions);
  backend_->upload(*constants);
  const ResultPool pool{backend_->allocate(4 * mebibyte)};
  std::vector<BatchReader> batches;
  Engine engine{{.options = &own.engine, .backend = backend_.get(), .pool = &pool, .streams = 1, .conditions = [&] {
                   return constants;
                 }}};
  engine.submit(
      {.events = events, .deliver = [&](Result result, auto, auto) { batches.emplace_back(std::move(result.batch)); }});
  engine.wait_until_idle();
  return batches;
}

}  // namespace trigfarm::test
