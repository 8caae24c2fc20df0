#include <cmath>
#include <regex>

#include "hf/core/base/random.hpp"
#include "hf/io/csv/number_format.hpp"
#include "hf/table/table_data.hpp"
#include "tests/io/sample_files.hpp"

namespace hf::test {
namespace {

std::string utf16(const std::string& ascii) {
  std::string bytes = "\xFF\xFE";
  for (const char c : ascii) bytes += {c, '\0'};
  return bytes;
}

std::string notes_on(const Table& table) {
  std::string all;
  for (const std::string& note : TableData::of(table).notes) all += note + "\n";
  return all;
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
             "# made by hand, twice\n\na,b\n\n1,-2.5\n\n0.001,4\n\n", gzipped(clean), utf16(clean)}) {
      CHECK(understood(form) == clean);
    }
    const Table spelled = table_of("a\n+1.0\n-25e-1\n1E-3\n4.\n.5\n1e-999\n1e+999\n");
    for (Index row = 0; const double number : {1.0, -2.5, 0.001, 4.0, 0.5, 0.0, HUGE_VAL})
      CHECK(spelled.number(row++, 0) == number);
  }

  TEST_CASE("a cell's text is its spelling, or a measurement's shortest, whatever the rows before it") {
    const std::regex not_significant("^[-+0.]*|\\.");
    Random random(0, Random::Use::probes);
    const std::array formats{"%g",    "%.0f", "%.1f", "%.5f",  "%08.4f", "%03.0f", "%+.2f",
                             "%#.0f", "%e",   "%.2E", "%.18e", "%.17g",  "%.20f"};
    const std::array odd{"0",
                         "-0",
                         "-0.0",
                         "00",
                         ".5",
                         "-.50",
                         "0.5",
                         "12E3",
                         "1e-5",
                         "1e+999",
                         "inf",
                         "-Infinity",
                         "word",
                         "9007199254740993",
                         "9007199254740992",
                         "0.12345678901234567891"};
    for (int trial = 0; trial < 200; ++trial) {
      std::vector<std::string> cells;
      std::string text = "a;b\n";
      for (const char* format = formats[0]; cells.size() < 100;) {
        if (random.below(4) == 0) format = formats[random.below(std::ssize(formats))];
        const Index digits = random.below(2) == 0 ? random.below(5) - 1 : random.below(200'000) - 50'000;
        std::array<char, 80> printed{};
        std::snprintf(
            printed.data(), printed.size(), format,
            static_cast<double>(digits) * std::pow(10.0, static_cast<double>(random.below(24) - 10)));
        std::string cell =
            cells.emplace_back(random.below(8) == 0 ? odd[random.below(std::ssize(odd))] : printed.data());
        text += cell + ";";
        std::ranges::replace(cell, '.', ',');
        text += cell + "\n";
      }
      const Table table = table_of(text);
      // The decimal mark belongs to the file's format, so both columns have the same text.
      for (Index row = 0; row < table.rows(); ++row) {
        const std::string& cell = cells[row];
        const std::string digits = std::regex_replace(cell, not_significant, "");
        const bool is_measurement = cell.find('.') != std::string::npos &&
                                    (cell.find_first_of("eE") != std::string::npos || digits.size() > 15);
        const std::string expected =
            is_measurement ? number_as_text(std::strtod(cell.c_str(), nullptr)) : cell;
        REQUIRE(table.text(row, 0) == expected);
        REQUIRE(table.text(row, 1) == expected);
      }
    }
  }

  TEST_CASE("measurements in one format keep no spellings") {
    for (const char* format : {"%08.4f\n", "%+.3f\n", "%g\n", "%.18e\n", "%.5E\n"}) {
      std::string text = "a\n";
      for (int row = 1; row < 1000; ++row) {
        std::array<char, 40> cell{};
        std::snprintf(cell.data(), cell.size(), format, 200 * std::sin(row));
        text += cell.data();
      }
      const Table table = table_of(text);
      CHECK(TableData::of(table).columns[0].spellings.empty());
      CHECK(TableData::of(table).columns[0].styles.runs().size() < 10);
    }
  }

  TEST_CASE("the quick way to a number agrees with the general one, to the bit") {
    Random random(0, Random::Use::probes);
    int quick = 0;
    for (int trial = 0; trial < 20'000; ++trial) {
      std::string cell = random.below(2) == 0 ? "" : "-";
      for (Index digits = random.below(18); digits > 0; --digits) cell += std::to_string(random.below(10));
      for (Index marks = random.below(3); marks > 0; --marks)
        cell.insert(random.below(std::ssize(cell) + 1), 1, "..,,e-"[random.below(6)]);
      for (const DecimalMark mark :
           {DecimalMark::point, DecimalMark::comma, DecimalMark::likely_point, DecimalMark::unknown}) {
        const std::optional<double> number = parse_short_number(cell, mark, {});
        if (!number) continue;
        ++quick;
        const double general = parse_cell(cell, mark).value_or(NAN);
        CAPTURE(cell);
        REQUIRE((*number == general && std::signbit(*number) == std::signbit(general)));
      }
    }
    CHECK(quick > 15'000);
  }

  TEST_CASE("usual and unusual cells mix in one column") {
    std::string text = "a,b\n";
    for (int row = 0; row < 200; ++row) {
      const std::string number = std::to_string(row), unusual = row % 2 == 0 ? "word" : "1e+30";
      text.append(number).append(",").append(row % 37 == 5 ? unusual : number + ".5") += '\n';
    }
    CHECK(understood(text) == text);
  }

  TEST_CASE("titles, units and other lines above the rows are passed over") {
    const std::string rows = "1,2,3\n4,5,6\n7,8,9\n", clean = "a,b,c\n" + rows;
    for (const std::string& form : std::vector<std::string>{
             "Results\n" + clean, "Results,,\n,,\n" + clean, "Made on 3 May, by hand\nRows:,3\n\n" + clean,
             "% 5\" disks\n" + clean, "a,b,c\nm,kg,\n" + rows, "a,b,c\n,[kg],\n" + rows,
             "inputs,,output\n" + clean, "# a,b,c\n" + rows, "sep=;\na;b;c\n1;2;3\n4;5;6\n7;8;9\n",
             "a|b|c\n1|2|3\n4|5|6\n7|8|9\n", "My own small table\na b c\n1 2 3\n4 5 6\n7 8 9\n",
             "# a b c\n1 2 3\n4 5 6\n7 8 9\n", "#a,b,c\n" + rows,
             "a,\tb,\tc\n1,\t2,\t3\n4,\t5,\t6\n7,\t8,\t9\n", "a,b,c\n1,2,3\n# second day\n4,5,6\n7,8,9\n"}) {
      CHECK_MESSAGE(understood(form) == clean, form);
    }
    CHECK(understood("1,2\n\"\n" + clean, {.skipped_lines = 2}) == clean);
    CHECK(understood("Results\n" + rows) == "column1,column2,column3\n" + rows);
    CHECK(understood("body mass\n1\n2\n3\n") == "body mass\n1\n2\n3\n");
    CHECK(understood("a,y\noops,\n1,2\n3,4\n") == "a,y\noops,\n1,2\n3,4\n");
    CHECK(understood("red,yes\nred,no\nblue,yes\n").starts_with("column1,column2\nred,yes\n"));
    check_rejected([] { understood("a,b\n1,5,2,5\n3,5,4,5\n6,5,7,5\n"); },
                   {"line 1 has 2 cells", "line 2 has 4"});
  }

  TEST_CASE("decimal commas and thousands marks are read, or are left as text if they are in doubt") {
    const std::string clean = "a,b\n1234.5,-0.25\n1234567,1500\n";
    for (const char* form :
         {"a;b\n1234,5;-0,25\n1234567;1500\n", "a;b\n1.234,5;-0,25\n1.234.567;1.500\n",
          "a,b\n\"1,234.5\",-0.25\n\"1,234,567\",\"1,500\"\n",
          "a\tb\n1 234,5\t\u22120,25\n1\u00A0234\u00A0567\t1500\n", "a;b\n1'234.5;-0.25\n12,34,567;1500\n",
          "a,b\n\"1234,5\",-0.25\n1234567,1500\n"}) {
      CHECK_MESSAGE(understood(form) == clean, std::string(form));
    }
    for (const char* doubtful :
         {"a;b\n1,234;5\n", "a;b\n1.234;5\n", "a\tb\n1,234\t5\n", "a;b\n1.5;1\n1,5;2\n2,5;3\n"})
      CHECK_MESSAGE(std::isnan(table_of(doubtful).number(0, 0)), std::string(doubtful));
    CHECK(understood("a;b\n1,5e3;1.234,50\n") == "a,b\n1500,1234.50\n");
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
    CHECK(understood("caf\xE9,\x80\n1,2\n", {.encoding = "windows-1252"}) == "café,€\n1,2\n");
    CHECK(understood("a,b\n1,NA\n2,n/a\n3,NaN\n4,null\n5,?\n6,\n") == "a,b\n1,\n2,\n3,\n4,\n5,\n6,\n");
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
    check_rejected([] { understood("1,2o,3\n4,5,6\n"); }, {"line 1", "column 2", "'2o'", "`header = true`"});
  }

  TEST_CASE("names that are numbers are told from a row") {
    const auto five = [](const std::string& a, const std::string& b) { return a + b + a + b + a; };
    for (const std::string& table : {"0,1,2,target\n" + five("3,1,2,cat\n", "1,1,4,dog\n"),
                                     "400,410,label\n" + five("0.5,3,cat\n", "0.7,2,dog\n"),
                                     "country,2019,2020\n" + five("Chad,5,3\n", "Peru,7,2\n")})
      CHECK(understood(table) == table);
    CHECK(understood(",0,1\n0,5,6\n1,7,8\n") == "column1,0,1\n0,5,6\n1,7,8\n");
    CHECK(understood("1,2\n2,4\n3,6\n4,8\n5,10\n6,12\n").starts_with("column1,column2\n1,2\n"));
  }

  TEST_CASE("marks within cells do not pass for separators, comments or units") {
    CHECK(understood("tags,y\na|b,1\nc|d|e,2\nf|g,3\n") == "tags,y\n\"a|b\",1\n\"c|d|e\",2\n\"f|g\",3\n");
    CHECK(understood("a b\n1,5 2,5\n3,5 4\n") == "a,b\n1.5,2.5\n3.5,4\n");
    CHECK(understood("#N/A,1\n2,3\n") == "column1,column2\n,1\n2,3\n");
    CHECK(table_of("#00ff00,1\n#ff0000,2\n").text(0, 0) == "#00ff00");
    CHECK(table_of("# of rooms,floor area,price\n1,2,3\n").name(0) == "# of rooms");
    CHECK(table_of("a,b,y\nn.d.,n.d.,cat\n1,2,cat\n").rows() == 2);
    CHECK(understood("a,b\n1.1D+02,007\n") == "a,b\n110,007\n");
  }

  TEST_CASE("every line that does not become one row gets a notice") {
    for (const auto& [text, notice] : std::vector<std::pair<std::string, std::string>>{
             {"a,b\n1,2\n,\n3,4\n",
              "1 row(s) of only empty cells count for nothing, and are predicted as NaN; the first is at "
              "line 3"},
             {"a\n1\n\n\n3\n", "2 row(s) of only empty cells"},
             {"# note\na,b\n1,2\n", "1 line(s) of comment"},
             {"a,b\n1,2\n# note\n3,4\n", "1 comment(s) among the rows"},
             {"a,b\n\"x,2\ny\",3\n", "several lines"},
             {"a\tb\n1 200\t1.5\n", "'1 200', which is read as one number"},
             {"a,b\nx,1\ny,2\nTotal,3\n", "'Total' is read as a row"},
             {"0,1,2\n5,1,3\n", "line 1 is taken as a row"}})
      check_contains(notes_on(table_of(text)), {notice});
    CHECK(notes_on(table_of("a,b\n1,2\n\n3,4\n,\n")).empty());
  }

  TEST_CASE("a table for a model is read as its training table was") {
    const auto read_after = [](const std::string& training, const std::string& text) {
      const Folder folder;
      save(Model(backend(), table_of(training)), folder.path("model"));
      std::ostringstream out;
      write_table(read_table_for(load_model(backend(), folder.path("model")), folder.write("t.csv", text)),
                  out);
      return out.str();
    };
    CHECK(read_after("0,1,2\n0.5,1.5,3\n0.7,1.1,2\n", "1,0\n3,4\n") == "1,0\n3,4\n");
    CHECK(read_after("hue,size,y\nred,x,1.5\nblue,s,2\n", "red,x\nblue,s\n") ==
          "column1,column2\nred,x\nblue,s\n");
    CHECK(read_after("a;b;y\n1,5;2;3\n2,5;1;4\n", "a;b\n1,125;2\n") == "a,b\n1.125,2\n");
    CHECK(read_after("a;b;y\n1,5;2;3\n2,5;1;4\n", "a,b\n1.125,\"1,125\"\n") == "a,b\n1.125,\"1,125\"\n");
  }

  TEST_CASE("a file that is no table gets a message with the line and the cause") {
    const auto rejects = [](const std::string& bytes, const std::vector<std::string>& parts) {
      check_rejected([&] { understood(bytes); }, parts);
    };
    rejects("", {"t.csv is empty"});
    rejects("a,b\n", {"no rows"});
    rejects("a,b,c\n1,2,3\n\n4,5\n", {"line 4 has 2 cells", "line 1 has 3"});
    rejects("a,b\n\"x\ny\",2\n3,4,5\n", {"line 4 has 3 cells"});
    rejects("u,x,y\n%,1,2\nkg,3,4\n%,0.3\nkg,5,6\n", {"line 4 has 2 cells"});
    std::string rows = "a,b\n";
    for (int row = 0; row < 20; ++row) rows += "1,2\n";
    rejects(rows + "1,2,3\n1,2,3\n1,2,3\n1,2,3\n", {"line 22 has 3 cells", "mend or delete"});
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
