#pragma once

#include "common/file.hpp"
#include "conditions/row.hpp"

namespace trigfarm {

/// The text of a conditions file, unzipped if need be and without a byte-order mark.
std::string read_text_file(const fs::path& path);

enum class TableSyntax : u8 {
  csv,    ///< Cells separated by commas, semicolons, tabs or bars.
  words,  ///< CMS's mapping files: cells separated by white space, and any words after the last column ignored.
};

/// Visits each row that is not empty. The header is the first line that names all `columns`, in any order and case.
void read_table(const fs::path& path, const std::vector<std::string>& columns, const RowVisitor& visit,
                TableSyntax syntax = TableSyntax::csv);

}  // namespace trigfarm
