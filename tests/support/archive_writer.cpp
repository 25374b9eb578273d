#include "support/archive_writer.hpp"

#include <SQLiteCpp/Database.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/checksum.hpp"

namespace trigfarm::test {
namespace {

ByteVector with_index(ArchiveWriter writer, u32 det_id, std::size_t size) {
  return writer.preamble().count(1).preamble().number(det_id).number(0).number(size).bytes;
}

}  // namespace

ByteVector gain_payload(u32 det_id, const std::vector<float>& gains) {
  ArchiveWriter writer;
  writer.count(gains.size());
  for (const float gain : gains) writer.real(gain);
  return writer.numbers({det_id}).numbers({0}).numbers({static_cast<u32>(gains.size())}).bytes;
}

ByteVector bad_strip_payload(u32 det_id, u32 first, u32 count) {
  return with_index(ArchiveWriter{}.numbers({(first << 22) | (count << 12)}), det_id, 1);
}

ByteVector noise_payload(u32 det_id, const std::vector<u32>& tenths) {
  std::vector<u32> data(tenths.size() * 9 / 8);
  for (std::size_t position = 0; position < tenths.size() * 9; ++position) {
    if (bit(tenths[position / 9], position % 9)) data[data.size() - 1 - (position / 8)] |= 1U << (position % 8);
  }
  return with_index(ArchiveWriter{}.numbers(data), det_id, data.size());
}

ByteVector cabling_payload(u32 det_id, u32 cabled) {
  ArchiveWriter writer;
  writer.numbers({50}).preamble().count(0).preamble().count(cabled).preamble();
  for (u32 pair = 0; pair < cabled; ++pair) {
    for (const u32 member :
         {1U, 2U, 3U, 4U, 5U, 32 + (4 * pair), 33 + (4 * pair), 99U, det_id, 2U, 1U, 1U, 50U, pair, 7U, 0U, 0U, 0U})
      writer.number(member);
    writer.number('T');
  }
  return writer.count(0).count(0).bytes;
}

ByteVector float_container_payload() {
  ArchiveWriter writer;
  writer.preamble().count(61'200);
  for (u32 item = 0; item < 61'200; ++item) writer.real(static_cast<float>(item));
  return writer.preamble().count(0).bytes;
}

void add_tag(const fs::path& file, const std::string& name, const std::string& time_type,
             const std::string& payload_type, const std::map<u64, ByteVector>& payloads) {
  SQLite::Database database{file.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE};
  database.exec(
      fmt::format("PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS TAG (NAME, TIME_TYPE);"
                  "CREATE TABLE IF NOT EXISTS IOV (TAG_NAME, SINCE, PAYLOAD_HASH, INSERTION_TIME);"
                  "CREATE TABLE IF NOT EXISTS PAYLOAD (HASH, OBJECT_TYPE, DATA); INSERT INTO TAG VALUES ('{}', '{}')",
                  name, time_type));
  for (const auto& [since, data] : payloads) {
    const std::string hash = sha1(bytes_of(payload_type + std::string{text_of(data)}));
    database.exec(fmt::format(
        "INSERT INTO IOV VALUES ('{0}', {1}, '{2}', '2030'); INSERT INTO PAYLOAD VALUES ('{2}', '{3}', x'{4:02x}')",
        name, static_cast<i64>(since), hash, payload_type, fmt::join(data, "")));
  }
}

}  // namespace trigfarm::test
