// Files as people really save them give the clean file's result, or a message that names the cause.

#include <cmath>

#include "hf/io/model/safetensors.hpp"
#include "tests/cli/shell.hpp"
#include "tests/io/sample_files.hpp"

namespace hf::test {
namespace {

/// A model of a table, and what the command said of it.
struct Trained {
  Folder folder;
  Outcome outcome;

  explicit Trained(const std::string& arguments)
      : outcome(hfopt("train " + arguments + " --hidden none --updates 20 --json --out " +
                      folder.path("model"))) {
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  }

  double rows() const { return number(Json::parse(outcome.out), "/rows"); }
  std::string predict(const std::string& arguments) const {
    return hfopt("predict " + folder.path("model") + " " + arguments).out;
  }
};

void check_refused(const std::string& arguments, const std::vector<std::string>& parts) {
  const Outcome outcome = hfopt(arguments);
  CHECK(outcome.status == 2);
  check_contains(outcome.err, parts);
}

const std::string untidy = "tests/untidy/";

}  // namespace

TEST_SUITE("host") {
  TEST_CASE("numbers that are aligned with spaces stay apart, though a tab follows them") {
    check_contains(Trained(untidy + "spaces-then-tab.data").outcome.err,
                   {"inputs:   column1, column2, column3\n", "north side"});
    CHECK(understood("when\ty\n2020 01 02\t5\n2020 01 03\t6\n") == "when,y\n2020 01 02,5\n2020 01 03,6\n");
    CHECK(understood("when\ty\n2020  1  2\t5\n2020  1  3\t6\n") == "when,y\n2020  1  2,5\n2020  1  3,6\n");
    CHECK(understood("Jan  1  2020\t5\nJan  2  2020\t6\n").ends_with("\nJan  1  2020,5\nJan  2  2020,6\n"));
    CHECK(understood("a  b\ty\n1  2\t5\n3  4\t6\n") == "a,b,y\n1,2,5\n3,4,6\n");
  }

  TEST_CASE("a header that lacks a name is an error, unless it is quoted as R's is") {
    check_refused("train " + untidy + "short-header.csv",
                  {"line 1: the header has 3 names", "--header yes", "--skip 1"});
    for (const char* text : {"day,a,y\n1,5,6,7\n2,7,8,9\n3,9,9,9\n", "a b\nAudi 1 2\n"})
      check_rejected([&] { understood(text); }, {"the header has", "`header = true`"});
    CHECK(understood("a b\nAudi 1 2\nFiat 3 4\n", {.header = true}) == "column1,a,b\nAudi,1,2\nFiat,3,4\n");
    CHECK(understood("\"a\" \"b\"\n\"1\" 5 6\n\"2\" 7 8\n") == "column1,a,b\n1,5,6\n2,7,8\n");
    CHECK(understood("\"a\" \"b\"\n1 5 6\n2 7 8\n") == "column1,a,b\n1,5,6\n2,7,8\n");
    check_rejected([] { understood("\"a\" \"b\"\n4 5 6\n9 7 8\n"); }, {"the header has"});
    CHECK(understood("My data\n0.5 5 6\n2 7 8\n") == "column1,column2,column3\n0.5,5,6\n2,7,8\n");
  }

  TEST_CASE(
      "codes that are mostly digits are left out as an identifier, but slips among numbers are an error") {
    check_contains(Trained(untidy + "ticket.csv").outcome.err,
                   {"('ticket') is left out", "identifier", "inputs:   fare\n"});
    const auto with_tickets = [](const std::function<std::string(int)>& ticket) {
      std::string text = "ticket,fare,y\n";
      for (int row = 0; row < 900; ++row)
        text += ticket(row % 700) + "," + std::to_string(row % 13) + ".5," + std::to_string(row % 2) + "\n";
      return text;
    };
    const Folder folder;
    const auto shared = [](int k) { return (k % 4 == 0 ? "PC " : "") + std::to_string(17000 + k); };
    check_contains(Trained(folder.write("t", with_tickets(shared))).outcome.err, {"('ticket') is left out"});
    const auto in_lower_case = [](int k) { return (k % 4 == 0 ? "pc " : "") + std::to_string(17000 + k); };
    check_contains(Trained(folder.write("t", with_tickets(in_lower_case))).outcome.err,
                   {"('ticket') is left out"});
    check_refused("train " + folder.write("t", "n,y\nE1,1\n2567,2\nE2,4\n2658,3\n3301,7\n"),
                  {"'E1' is not a number"});
    const auto slips = [](int k) { return (k == 305 || k == 411 ? "O" : "") + std::to_string(17000 + k); };
    check_refused("train " + folder.write("t", with_tickets(slips)),
                  {"line 307", "'O17305' is not a number"});
  }

  TEST_CASE("labels in single quotes are classes, spelt as in the file") {
    const Trained trained(untidy + "quoted-labels.csv");
    check_contains(trained.predict(untidy + "quoted-labels.csv"), {"y,p(y='-1'),p(y='1')\n'-1',", "\n'1',"});
  }

  TEST_CASE("labels that are numbers with a sign are not guarded as formulas") {
    const Folder folder;
    const std::string table = folder.write("t", "x,y\n1,-1\n2,-1\n8,+1\n9,+1\n");
    check_contains(Trained(table + " --loss logistic").predict(table), {"\n-1,", "\n+1,"});
  }

  TEST_CASE("full-width letters are the usual ones") {
    const Folder folder;
    const std::string table =
        folder.write("t", "city,y\nRome,1.5\nOslo,2.5\nＲｏｍｅ,1.5\nOslo,2.5\nRome,1.5\nOslo,2.5\n");
    check_contains(Trained(table).outcome.err, {"city (2 categories)", "are taken as one category"});
  }

  TEST_CASE("a category is its text") {
    check_contains(Trained(untidy + "versions.csv --categorical version").outcome.err,
                   {"version (3 categories)"});
    check_contains(hfopt("train " + untidy + "versions.csv --sequence version --updates 1").err,
                   {"has 3 sequences"});
    const std::string codes =
        "a,b\n1.1,007\n1.10,07\n1.2,7\n1.100,+7\n2.0,12E3\n2,01.10\n0.50,12345678901234567891\n";
    CHECK(understood(codes) == codes);
    const Folder folder;
    const std::string rates = folder.write("t", "rate,y\n0.00001,1.5\n0.00010,2\n0.00001,3\n0.00010,5\n");
    check_contains(Trained(rates + " --categorical rate").outcome.err, {"rate (2 categories)"});
    // Unless they are called categories, whole numbers are classes by their value.
    check_contains(Trained(folder.write("t", "x,y\n1,0\n2,0.0\n3,1.0\n4,1\n")).outcome.err,
                   {"2 classes: 0, 1\n"});
  }

  TEST_CASE("a class named NA gets a notice, and a flag keeps it") {
    const std::string table = untidy + "class-named-na.csv";
    check_contains(Trained(table).outcome.err,
                   {"'NA' is taken as missing in 6 of 18 rows", "--verbatim region"});
    const Trained trained(table + " --verbatim region");
    check_contains(trained.predict(table), {"p(region=NA)", "\nNA,"});
    const Json metrics = result_of("eval " + trained.folder.path("model") + " " + table);
    CHECK(number(metrics, "/rows") == 18);
    CHECK(number(metrics, "/accuracy") == 1);
    for (const std::string& name :
         std::vector<std::string>{"sales region", "\"a,b\"", std::string(99, 'a')}) {
      const std::string named = trained.folder.write("t", "x," + name + ",y\n1,NA,0.5\n2,EU,3\n4,AS,2\n");
      check_contains(Trained(named).outcome.err, {"(--verbatim 2)"});
    }
  }

  TEST_CASE("letter case and Unicode's normal form do not count in a category, unless that is asked for") {
    const std::string table = untidy + "category-spelling.csv";
    const Trained trained(table);
    check_contains(trained.outcome.err, {"kind (2 categories)", "are taken as one category"});
    const Table answers =
        table_of(trained.predict(trained.folder.write("t", "kind\nCAFE\u0301\ncaf\u00E9\nBar\n")));
    CHECK(answers.number(0, 0) == answers.number(1, 0));
    CHECK(answers.number(0, 0) < answers.number(2, 0));
    check_contains(Trained(table + " --verbatim kind").outcome.err, {"kind (4 categories)"});
  }

  TEST_CASE("a preamble gets a message with the --skip that works") {
    check_refused("train " + untidy + "preamble.txt", {"(--skip 72)"});
    const Trained trained(untidy + "preamble.txt --skip 72");
    check_contains(trained.outcome.err, {"inputs:   f, re\n"});
    CHECK(trained.rows() == 20);
    check_refused("train " + untidy + "table.arff", {"is an ARFF file", "(--skip 6)"});
    CHECK(Trained(untidy + "table.arff --skip 6").rows() == 12);
  }

  TEST_CASE("text is in the encoding that is declared, or else in UTF-8") {
    const Folder folder;
    for (const auto& [encoding, bytes, word] :
         std::vector<std::array<std::string, 3>>{{"windows-1252", "caf\xE9\x80", "café€"},
                                                 {"latin2", "\xA3\xF3\x64\xBC", "Łódź"},
                                                 {"shift_jis", "\x95\x5C\x8E\xA6", "表示"}}) {
      const std::string table = folder.write("t", "x,kind\r\n1,plain\r\n2," + bytes + "\r\n");
      check_refused("train " + table, {"line 3 is not UTF-8 text", "--encoding windows-1252"});
      const std::string declared = table + " --encoding " + encoding;
      check_contains(Trained(declared + " --test " + table).predict(declared), {"\n" + word + ","});
    }
    CHECK(understood("\xEF\xBB\xBFé,b\n1,2\n", {.encoding = "latin2"}) == "é,b\n1,2\n");
    CHECK(understood(std::string("\xFF\xFE\0\0", 4) + bytes_of<char32_t>({U'é', '\n', '1'})) == "é\n1\n");
    check_refused("train --encoding windows-1252 " + folder.write("t", "\xEF\xBB\xBFx\n\xE9\n"),
                  {"line 2 is not UTF-8", "byte-order mark declares"});
    check_refused("train --encoding windows-1252 " + folder.write("t", "x\n\x81\n"),
                  {"line 2 is not windows-1252 text; name the file's encoding (--encoding)"});
    check_rejected([] { understood("a\n1\n\xC3"); }, {"line 3"});
    check_rejected([] { understood("a\n1\n", {.encoding = "klingon"}); }, {"no encoding 'klingon'"});
    const std::string array = npy_bytes("'|S2'", "(1,)", "\xE9t");
    check_rejected([&] { understood(array); }, {"row 1 is not UTF-8"});
    CHECK(understood(array, {.encoding = "latin1"}) == "column1\nét\n");
  }

  TEST_CASE("every member of a gzip file must be whole") {
    const Folder folder;
    const std::string first = gzipped("a,y\n1,2\n3,5\n"), second = gzipped("4,7\n6,9\n");
    CHECK(Trained(folder.write("t", first + second + std::string(99, 0))).rows() == 4);
    CHECK(Trained(folder.write("t", first + second + "\r\n")).rows() == 4);
    for (const std::string& rest : {"x" + second.substr(1), '\0' + second.substr(1), second.substr(0, 1),
                                    second.substr(0, second.size() - 1)})
      check_refused("train " + folder.write("t", first + rest), {"its gzip data is"});
  }

  TEST_CASE("a record's names may have Python's escapes, and both kinds of quote") {
    const Folder folder;
    const std::string type = R"([('it\'s "a"', '|u1'), ("\\b\xa0\u200b\U000e0001'", '|u1'), ('caf)"
                             "\xE9', '|u1')]";
    const std::string table = folder.write("t", npy_bytes(type, "(2,)", "\1\2\3\4\6\5"));
    check_contains(Trained(table).outcome.err,
                   {"inputs:   it's \"a\", \\b\u00A0\u200B\U000E0001'\n", "target:   café"});
  }

  TEST_CASE("a small gzip file that holds too much is refused by its first bytes") {
    const Folder folder;
    // Both end in damage, which is never reached.
    const auto packed = [](const std::string& start, char filler) {
      std::string bytes = gzipped(start);
      for (const std::string more = gzipped(std::string(1 << 20, filler)); bytes.size() < 20 * more.size();)
        bytes += more;
      return bytes + "damage";
    };
    check_refused("train " + folder.write("t", packed(npy_bytes("'<f8'", "(1000000000000, 2)", ""), 0)),
                  {"needs at least 3.2e+04 GB"});
    check_refused("train " + folder.write("t", packed("", '\n')), {"the limit on empty lines"});
    check_refused("predict " + folder.path("t") + " " + bundled_table, {"not a safetensors file"});
  }

  TEST_CASE("JSON that nests without end is damage") {
    const Folder folder;
    const std::string deep = std::string(500'000, '[') + std::string(500'000, ']'),
                      description = R"({"architecture":{"terms":)" + deep + R"(},"dtype":)" + deep + "}";
    std::array<char, 9> checksum{};
    std::snprintf(checksum.data(), checksum.size(), "%08lx",
                  crc32_z(0, reinterpret_cast<const Bytef*>(description.data()), description.size()));
    const std::string model = safetensors::serialize({{{"hfopt.version", "1"},
                                                       {"hfopt.model", description},
                                                       {"hfopt.crc32", checksum.data()}},
                                                      {}}),
                      header = R"({"w":{"dtype":)" + deep + "}}";
    for (const std::string& bytes : {model, little_endian(header.size(), 8) + header})
      check_refused("predict " + folder.write("model", bytes) + " " + bundled_table,
                    {"damaged", "parse error"});
  }

  TEST_CASE("answers line up with the rows, though some are empty") {
    const Folder folder;
    const Trained two(folder.write("t", "a,b,y\n1,0,1.5\n2,1,3\n3,0,4.5\n")),
        one(folder.path("t") + " --ignore b");
    const auto with_gaps = [](const std::string& answers) {
      const std::size_t second = answers.find('\n', 2) + 1;
      return "y\nNaN\n" + answers.substr(2, second - 2) + "NaN\nNaN\n" + answers.substr(second);
    };
    CHECK(two.predict(folder.write("gaps", "a,b\n,\n1,0\n,\n,\n\n3,0\n,\n\n")) ==
          with_gaps(two.predict(folder.write("full", "a,b\n1,0\n3,0\n"))));
    CHECK(one.predict(folder.write("gaps", "a\n\n1\n\"\"\n\n3\n")) ==
          with_gaps(one.predict(folder.write("full", "a\n1\n3\n"))));
    check_refused("train " + folder.write("x", "a,b\n1,2\n,\n3,4\n5,6\n") + " --labels " +
                      folder.write("y", "y\n1\n2\n\n3\n"),
                  {"empty rows in different places"});
  }

  TEST_CASE("escape codes in labels, column names and file names never reach the terminal") {
    const Folder folder;
    const std::string table = "'" +
                              folder.write("t\x1b[2J\x9b",
                                           "a\x1b[31m,\xC2\x9Bid,y\n1,,x\x1b]0;t\a\n2,,\xC2\x9B"
                                           "2J\n") +
                              "'",
                      model = "'" + folder.path("m\x1b[1m") + "'";
    const Outcome terminal =
        shell("TERM=dumb script -qec \"hfopt train " + table + " --updates 2 --out " + model +
              "; hfopt info " + model + "; hfopt predict " + model + " " + table + "; hfopt train " + table +
              " --target z; hfopt info x" + model + "\" /dev/null </dev/null");
    check_contains(terminal.out, {"t\\x1b[2J\\x9b, 2 rows", "a\\x1b[31m", "\\u009bid", "m\\x1b[1m",
                                  "p(y=\\u009b2J)", "no column 'z'"});
    CHECK(terminal.out.find_first_of("\x1b\x9b\a") == std::string::npos);
    check_contains(hfopt("predict " + model + " " + table).out, {"x\x1b]0;t\a"});
  }
}

}  // namespace hf::test
