#include "conditions/database.hpp"

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>

#include "common/checksum.hpp"
#include "common/error.hpp"
#include "common/text.hpp"

namespace trigfarm {

template <typename Visit>
void Database::query(const char* sql, const std::vector<std::string>& arguments, Visit visit) const try {
  SQLite::Statement statement{*sqlite_, sql};
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    statement.bind(static_cast<int>(index + 1), arguments[index]);
  }
  while (statement.executeStep()) visit(statement);
} catch (const SQLite::Exception& error) {
  fail("{}: {}", path_.string(), error.what());
}

Database::Database(fs::path path) : path_{std::move(path)} {
  try {
    sqlite_ = std::make_unique<SQLite::Database>(path_.string(), SQLite::OPEN_READONLY);
  } catch (const SQLite::Exception& error) {
    fail("{}: {}", path_.string(), error.what());
  }
  int tables = 0;
  query("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name IN ('TAG', 'IOV', 'PAYLOAD')", {},
        [&](const SQLite::Statement&) { ++tables; });
  if (tables != 3) fail("{}: not a CondDB version 2 file: it lacks the table TAG, IOV or PAYLOAD", path_.string());
  query("SELECT NAME FROM TAG ORDER BY NAME", {},
        [&](SQLite::Statement& row) { tag_names_.push_back(row.getColumn(0).getString()); });
}

Database::~Database() = default;

Tag Database::tag(const std::string& name) const {
  Tag tag{.name = name};
  query("SELECT TIME_TYPE FROM TAG WHERE NAME = ?", {name},
        [&](SQLite::Statement& row) { tag.time_type = row.getColumn(0).getString(); });
  query("SELECT SINCE, PAYLOAD_HASH FROM IOV WHERE TAG_NAME = ? ORDER BY INSERTION_TIME", {name},
        [&](SQLite::Statement& row) { tag.hashes[row.getColumn(0).getInt64()] = row.getColumn(1).getString(); });
  return tag;
}

Payload Database::payload(const std::string& hash) const {
  Payload payload;
  query("SELECT OBJECT_TYPE, DATA FROM PAYLOAD WHERE HASH = ?", {hash}, [&](SQLite::Statement& row) {
    payload.type = row.getColumn(0).getString();
    const SQLite::Column data = row.getColumn(1);
    const auto* first = static_cast<const u8*>(data.getBlob());
    payload.data.assign(first, first + data.getBytes());
  });
  ByteVector hashed{payload.type.begin(), payload.type.end()};
  append_bytes(hashed, payload.data);
  if (sha1(hashed) != hash) fail("{}: payload {} is missing or does not match its hash", path_.string(), quote(hash));
  return payload;
}

}  // namespace trigfarm
