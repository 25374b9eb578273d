#include "conditions/table_file.hpp"

#include <zlib.h>

#include "support/testing.hpp"

namespace trigfarm::test {
namespace {

class TableFile : public testing::Test {
 protected:
  std::string read_file(const std::string& name) const {
    std::string rows;
    const std::string error = error_of([&] {
      read_table(world.path(name), {"det_id", "gain"},
                 [&](const Row& row) { rows += fmt::format("{}={} ", row.id(0), row.real(1)); });
    });
    return error == "no error" ? rows : error;
  }

  std::string read(std::string_view text) const {
    world.write("gain.csv", text);
    return read_file("gain.csv");
  }

  World world;
};

TEST_F(TableFile, ReadsTheSameRowsHoweverTheyWereSaved) {
  for (const char* text :
       {"det_id,gain\n369098784,1.25\n7,2\n", "\357\273\277det_id,gain\r\n369098784,1.25\r\n7,2",
        "det_id,gain\r369098784,1.25\r7,2\r", "det_id;gain\n369098784;1,25\n7;2\n",
        "det_id\tgain\n369098784\t1.25\n7\t2\n", "\"det_id\",\"gain\"\n\"369,098,784\",\"1.25\"\n\"7.00\",\"+2\"\n",
        "Gains, run 5\n\ndet_id,gain\n\n369098784,1.25\n,\n# checked\n7,2\n\n",
        "note, GAIN , Det ID\n\"two\nlines, \"\"quoted\"\"\", 1.25 ,0x16000020\n,2e0,0X7,\n"}) {
    EXPECT_EQ(read(text), "369098784=1.25 7=2 ") << text;
  }
}

TEST_F(TableFile, NamesFileLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "gain.csv:1: the header line lacks the columns det_id, gain"},
      {"title\ndet_id,gian\n", "gain.csv:2: the header line lacks the column gain"},
      {"det_id,gain,gain\n", "gain.csv:1: two columns are named gain"},
      {"det_id,gain\n\n1,nan\n", "gain.csv:3: gain 'nan' is not a finite number"},
      {"det_id,gain\n1,1e39\n", "is not a finite number"},
      {"det_id,gain\n1,\n", "gain.csv:2: gain '' is empty"},
      {"det_id,gain\n1,1\n36909", "gain.csv:3: the row ends before the column gain"},
      {"det_id,gain\n1,1,25\n", "gain.csv:2: 3 cells under a header of 2"},
      {"det_id,gain\n1,\"1,250\"\n", "gain.csv:2: gain '1,250' is ambiguous"},
      {"det_id,gain\n1.000,1\n", "det_id '1.000' is not a whole number"},
      {"det_id,gain\n3.69099E+08,1\n", "det_id '3.69099E+08' is not a whole number"},
      {"det_id,gain\n-1,1\n", "is outside the range 0 to 4294967295"},
      {"det_id,gain\n1,\"2\n", "gain.csv:2: a quote is never closed"},
      {std::string{"\xFF\xFE"
                   "d\0e\0",
                   6},
       "save it as UTF-8"}};
  for (const auto& [text, message] : cases) EXPECT_TRUE(contains(read(text), message));
}

TEST_F(TableFile, RefusesAZippedFileThatIsCutShort) {
  gzFile zipped = gzopen(world.path("gain.csv.gz").c_str(), "wb");
  gzputs(zipped, "det_id,gain\n7,2\n");
  gzclose(zipped);
  EXPECT_EQ(read_file("gain.csv.gz"), "7=2 ");
  fs::resize_file(world.path("gain.csv.gz"), fs::file_size(world.path("gain.csv.gz")) - 3);
  EXPECT_TRUE(contains(read_file("gain.csv.gz"), "gain.csv.gz: unexpected end of file"));
}

}  // namespace
}  // namespace trigfarm::test
