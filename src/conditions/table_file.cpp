#include "conditions/table_file.hpp"

#include <zlib.h>

#include <algorithm>
#include <memory>

#include <boost/tokenizer.hpp>

#include "common/error.hpp"
#include "common/text.hpp"

namespace trigfarm {
namespace {

constexpr std::size_t largest_file = 2048 * mebibyte;
constexpr std::size_t most_title_lines = 50;

/// Takes the next line off `text`, whichever of the three line ends it has.
std::string_view take_line(std::string_view& text) {
  const auto end = std::ranges::find_if(text, [](char letter) { return letter == '\n' || letter == '\r'; });
  const std::string_view line{text.begin(), end};
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
  return line;
}

/// Takes the next row off `text`: a line, or more where a quoted cell spans them. Nothing if a quote is never closed.
std::optional<std::string_view> take_row(std::string_view& text, std::size_t& line) {
  const char* const start = text.data();
  std::size_t quotes = 0;
  while (!text.empty()) {
    const std::string_view piece = take_line(text);
    ++line;
    quotes += std::ranges::count(piece, '"');
    if (quotes % 2 == 0) return std::string_view{start, piece.data() + piece.size()};
  }
  return std::nullopt;
}

/// A space as the separator stands for any run of white space.
void split(std::string_view row, char separator, std::vector<std::string>& cells) {
  cells.clear();
  if (separator != ' ' && row.find('"') == std::string_view::npos) {  // The tokenizer would double the start-up time.
    for (std::size_t start = 0; start <= row.size(); start += cells.back().size() + 1)
      cells.emplace_back(row.substr(start, row.find(separator, start) - start));
    return;
  }
  using Separator = boost::escaped_list_separator<char>;
  const boost::tokenizer<Separator, const char*> tokens{
      row.data(), row.data() + row.size(), Separator{"", separator == ' ' ? " \t" : std::string{separator}, "\""}};
  for (const std::string& cell : tokens) {
    if (separator != ' ' || !cell.empty()) cells.push_back(cell);
  }
}

struct Header {
  char separator = ',';
  std::size_t line = 0;
  std::vector<std::string> names;
  std::vector<std::string> missing;
};

std::string column_name(std::string_view cell) {
  std::string name = lower_case(trimmed(cell.starts_with('#') ? cell.substr(1) : cell));
  std::ranges::replace_if(name, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  return name;
}

/// Takes the title lines and the header off `text`.
Header take_header(std::string_view& text, const Row::Origin& origin, std::string_view separators) {
  Header best{.line = 1, .missing = origin.columns};
  for (std::size_t line = 1; line <= most_title_lines && !text.empty(); ++line) {
    const std::string_view candidate = take_line(text);
    for (const char separator : separators) {
      Header header{.separator = separator, .line = line};
      split(candidate, separator, header.names);
      for (std::string& name : header.names) name = column_name(name);
      for (const std::string& column : origin.columns) {
        if (std::ranges::count(header.names, column_name(column)) == 0) header.missing.push_back(column);
      }
      if (header.missing.empty()) return header;
      if (header.missing.size() < best.missing.size()) best = header;
    }
  }
  fail("{}:{}: the header line lacks the column{} {}", origin.name, best.line, best.missing.size() == 1 ? "" : "s",
       joined(best.missing));
}

bool is_blank(const std::string& cell) { return trimmed(cell).empty(); }

}  // namespace

std::string read_text_file(const fs::path& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file{gzopen(path.c_str(), "rbe"), gzclose};
  if (!file) fail_errno("{}: cannot open", path.string());
  gzbuffer(file.get(), mebibyte / 4);
  std::string text;
  std::string piece(mebibyte / 4, '\0');
  for (int size = 0; (size = gzread(file.get(), piece.data(), piece.size())) > 0;) {
    text.append(piece, 0, size);
    if (text.size() > largest_file) fail("{}: larger than {} MiB", path.string(), largest_file / mebibyte);
  }
  int code = Z_OK;
  const char* problem = gzerror(file.get(), &code);  // Starts with the path.
  if (code != Z_OK) fail("{}, after {} bytes", problem, text.size());
  if (text.find('\0') != std::string::npos) {
    fail("{}: holds zero bytes, as UTF-16 text, a workbook or a half-written file does; save it as UTF-8 text",
         path.string());
  }
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  return text;
}

void read_table(const fs::path& path, const std::vector<std::string>& columns, const RowVisitor& visit,
                TableSyntax syntax) {
  const std::string content = read_text_file(path);
  std::string_view text = content;
  Row::Origin origin{path.string(), columns};
  const Header header = take_header(text, origin, syntax == TableSyntax::csv ? ",;\t|" : " ,;");
  origin.comma_is_decimal = header.separator == ';';
  std::vector<std::size_t> positions;
  for (const std::string& column : columns) {
    const std::string name = column_name(column);
    if (std::ranges::count(header.names, name) > 1)
      fail("{}:{}: two columns are named {}", origin.name, header.line, column);
    positions.push_back(std::ranges::find(header.names, name) - header.names.begin());
  }

  std::vector<std::string> cells;
  std::vector<std::string> wanted(columns.size());
  for (std::size_t line = header.line; !text.empty();) {
    const Row row{origin, line + 1, wanted};
    if (text.starts_with("# ")) {  // A comment. A spreadsheet's errors, such as #N/A, have no space.
      take_line(text);
      ++line;
      continue;
    }
    const auto row_text = take_row(text, line);
    if (!row_text) row.refuse("a quote is never closed");
    split(*row_text, header.separator, cells);
    if (std::ranges::all_of(cells, is_blank)) continue;
    if (header.separator != ' ' && cells.size() > header.names.size() &&
        !std::ranges::all_of(std::span{cells}.subspan(header.names.size()), is_blank)) {
      row.refuse(
          fmt::format("{} cells under a header of {}; is there a decimal comma?", cells.size(), header.names.size()));
    }
    for (std::size_t column = 0; column < columns.size(); ++column) {
      if (positions[column] >= cells.size())
        row.refuse(fmt::format("the row ends before the column {}", columns[column]));
      wanted[column].swap(cells[positions[column]]);
    }
    visit(row);
  }
}

}  // namespace trigfarm
