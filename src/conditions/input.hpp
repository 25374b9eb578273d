#pragma once

#include <string>
#include <vector>

namespace trigfarm {

/// Something that a detector's constants are made from: some columns of a table, or a file in its own format.
struct Input {
  std::string role;                  ///< The key under which a user may name tags or files for it.
  std::string file;                  ///< In the detector's folder: a table's name without .csv, or a whole file name.
  std::vector<std::string> columns;  ///< Empty for a file in its own format.
  std::string payload_type;          ///< The CondDB class that can fill the role, if any.
  std::string payload_table;         ///< Which table of decode_payload() has the columns.
  bool required = false;
  bool combines = false;  ///< The role takes several tags or files at once.
  std::string file_role;  ///< If set, it is the key for this table unless `role` names a tag, whose payload holds two.
};

}  // namespace trigfarm
