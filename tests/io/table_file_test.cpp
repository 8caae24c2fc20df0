#include <cmath>

#include "tests/io/sample_files.hpp"

namespace hf::test {
namespace {

std::string utf16(const std::string& ascii) {
  std::string bytes = "\xFF\xFE";
  for (const char c : ascii) bytes += {c, '\0'};
  return bytes;
}

}  // namespace

TEST_SUITE("host") {
  TEST_CASE("every usual form of a table gives the same cells") {
    const std::string clean = "a,b\n1,-2.5\n0.001,4\n";
    for (const std::string& form : std::vector<std::string>{
             clean, "a;b\n1;-2.5\n0.001;4\n", "a\tb\n1\t-2.5\n0.001\t4\n", "  a   b\n  1  -2.5 \n0.001 4\n",
             "a \tb \n1 \t-2.5 \n0.001 \t4 \n", "a,b,\n1,-2.5,\n0.001,4,\n", "a,b,,\n1,-2.5\n0.001,4\n",
             "a,b\n1,-2.5,\n0.001,4,\n", "a,b\r\n1,-2.5\r\n0.001,4", "a,b\r1,-2.5\r0.001,4\r",
             "\xEF\xBB\xBF" + clean, "\"a\",\"b\"\n\" 1\" , \"-2.5\"\n0.001,4\n",
             "a,b\n+1.0,-25e-1\n1E-3,4.\n", "# made by hand, twice\n\na,b\n\n1,-2.5\n,\n0.001,4\n\n",
             gzipped(clean), utf16(clean)}) {
      CHECK(understood(form) == clean);
    }
  }

  TEST_CASE("titles, units and other lines above the rows are passed over") {
    const std::string rows = "1,2,3\n4,5,6\n7,8,9\n", clean = "a,b,c\n" + rows;
    for (const std::string& form : std::vector<std::string>{
             "Results\n" + clean, "Results,,\n,,\n" + clean, "Made on 3 May, by hand\nRows:,3\n\n" + clean,
             "% 5\" disks\n" + clean, "a,b,c\nm,kg,\n" + rows, "a,b,c\n,[kg],\n" + rows,
             "inputs,,output\n" + clean, "# a,b,c\n" + rows, "sep=;\na;b;c\n1;2;3\n4;5;6\n7;8;9\n",
             "a|b|c\n1|2|3\n4|5|6\n7|8|9\n", "My own small table\na b c\n1 2 3\n4 5 6\n7 8 9\n",
             "a,b,c\n1,2,3\n# second day\n4,5,6\n7,8,9\n"}) {
      CHECK_MESSAGE(understood(form) == clean, form);
    }
    CHECK(understood("1,2\n\"\n" + clean, {.skipped_lines = 2}) == clean);
    CHECK(understood("Results\n" + rows) == "column1,column2,column3\n" + rows);
    CHECK(understood("body mass\n1\n2\n3\n") == "body mass\n1\n2\n3\n");
    CHECK(understood("a b\n1 5 6\n2 7 8\n3 9 9\n") == "column1,a,b\n1,5,6\n2,7,8\n3,9,9\n");
    CHECK(understood("a,y\noops,\n1,2\n3,4\n") == "a,y\noops,\n1,2\n3,4\n");
    CHECK(understood("red,yes\nred,no\nblue,yes\n").starts_with("column1,column2\nred,yes\n"));
    check_rejected([] { understood("a,b\n1,5,2,5\n3,5,4,5\n6,5,7,5\n"); },
                   {"line 1 has 2 cells", "line 2 has 4"});
  }

  TEST_CASE("decimal commas and thousands marks are read, or are left as text if they are in doubt") {
    const std::string clean = "a,b\n1234.5,-0.25\n1234567,1500\n";
    for (const char* form :
         {"a;b\n1234,5;-0,25\n1234567;1,5e3\n", "a;b\n1.234,5;-0,25\n1.234.567;1.500\n",
          "a,b\n\"1,234.5\",-0.25\n\"1,234,567\",\"1,500\"\n",
          "a\tb\n1 234,5\t\u22120,25\n1\u00A0234\u00A0567\t1500\n", "a;b\n1'234.5;-0.25\n12,34,567;1500\n",
          "a,b\n\"1234,5\",-0.25\n1234567,1500\n"}) {
      CHECK_MESSAGE(understood(form) == clean, std::string(form));
    }
    for (const char* doubtful :
         {"a;b\n1,234;5\n", "a;b\n1.234;5\n", "a\tb\n1,234\t5\n", "a;b\n1.5;1\n1,5;2\n2,5;3\n"})
      CHECK_MESSAGE(std::isnan(table_of(doubtful).number(0, 0)), std::string(doubtful));
    CHECK(understood("a;b\n1,234;5\n", {.decimal_mark = ','}) == "a,b\n1.234,5\n");
    CHECK(understood("a;b\n1,234;5\n", {.decimal_mark = '.'}) == "a,b\n1234,5\n");
  }

  TEST_CASE("records are whole wherever the reader's blocks end") {
    std::string rows;
    for (int row = 0; row < 30'000; ++row) rows += std::to_string(row) + ",\"a \"\"b\"\"\nc\"\r\n";
    std::string expected = rows;
    std::erase(expected, '\r');
    for (int shift = 1; shift <= 19; ++shift) {
      const std::string header = std::string(shift, 'x') + ",y\n";
      CHECK((understood(shift == 1 ? utf16(header + rows) : header + rows) == header + expected));
    }
    check_rejected([&] { understood("x,y\n" + rows + "1,2,3\n"); }, {"line 60002 has 3"});
  }

  TEST_CASE("text that a spreadsheet would compute is written as text, and read back as it was") {
    const std::string written = understood("@x,y\n-1,=1+1\n2,-\n3,+a\n");
    CHECK(written == "'@x,y\n-1,'=1+1\n2,-\n3,'+a\n");
    CHECK(table_of(written).text(0, 1) == "=1+1");
  }

  TEST_CASE("quotes, accents and missing cells survive reading and writing") {
    CHECK(understood("\"a,b\";\"say \"\"hi\"\"\"\n1;\"two\nlines\"\n") ==
          "\"a,b\",\"say \"\"hi\"\"\"\n1,\"two\nlines\"\n");
    CHECK(understood("caf\xE9,\x80\n1,2\n") == "café,€\n1,2\n");
    CHECK(understood("a,b\n1,NA\n2,n/a\n3,NaN\n4,null\n5,?\n6,\n") == "a,b\n1,\n2,\n3,\n4,\n5,\n6,\n");
    CHECK(understood("a,b\n1e-999,1e999\n0.30000000000000004,-0\n") == "a,b\n0,inf\n0.30000000000000004,0\n");
  }

  TEST_CASE("the first row is a header if it has text where the others have numbers") {
    CHECK(understood("1,2\n3,4\n") == "column1,column2\n1,2\n3,4\n");
    CHECK(understood("1,cat\n3,dog\n") == "column1,column2\n1,cat\n3,dog\n");
    CHECK(understood("NA,2\n3,4\n") == "column1,column2\n,2\n3,4\n");
    CHECK(understood("x,kind\n3,dog\n") == "x,kind\n3,dog\n");
    CHECK(understood("x,y,2020\n3,4,5\n") == "x,y,2020\n3,4,5\n");
    CHECK(understood("0,1,2\n0.5,1.5,3\n") == "0,1,2\n0.5,1.5,3\n");
    CHECK(understood("0,1,2\n5,1,3\n") == "column1,column2,column3\n0,1,2\n5,1,3\n");
    CHECK(understood("1,2\n3,4\n", {.header = true}) == "1,2\n3,4\n");
    CHECK(understood("a,b\n3,4\n", {.header = false}) == "column1,column2\na,b\n3,4\n");
    check_rejected([] { understood("1,2o,3\n4,5,6\n"); }, {"line 1", "column 2", "'2o'", "--header"});
  }

  TEST_CASE("a file that is no table gets a message with the line and the cause") {
    const auto rejects = [](const std::string& bytes, const std::vector<std::string>& parts) {
      check_rejected([&] { understood(bytes); }, parts);
    };
    rejects("", {"t.csv is empty"});
    rejects("a,b\n", {"no rows"});
    rejects("a,b,c\n1,2,3\n\n4,5\n", {"line 4 has 2 cells", "line 1 has 3"});
    rejects("a,b\n\"x\ny\",2\n3,4,5\n", {"line 4 has 3 cells"});
    rejects("a,b\n1,2\n3,\"4\n", {"line 3", "column 2", "never closed"});
    rejects("a,b\n\"1\"x,2\n", {"line 2", "after the closing quote"});
    rejects(std::string("PAR1\0\0", 6), {"not a text file"});
    rejects(std::string("PK\3\4\0\0", 6), {"cut short or damaged"});
    rejects(gzipped("a,b\n1,2\n3,4\n").substr(0, 20), {"cut short"});
    const Folder folder;
    check_rejected([&] { read_table(folder.path("absent.csv")); }, {"absent.csv", "No such file"});
    check_rejected([&] { read_table(folder.path("")); }, {"directory"});
  }
}

}  // namespace hf::test
