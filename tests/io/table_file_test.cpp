#include <cmath>
#include <sstream>

#include <zlib.h>

#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

/// The table as it was understood, written out again.
std::string understood(const std::string& bytes, const ReadOptions& options = {}) {
  std::ostringstream out;
  write_table(read_table(Folder().write("t.csv", bytes), options), out);
  return out.str();
}

std::string gzipped(const std::string& text) {
  const Folder folder;
  gzFile file = gzopen(folder.path("z").c_str(), "wb");
  gzputs(file, text.c_str());
  gzclose(file);
  return folder.read("z");
}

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
