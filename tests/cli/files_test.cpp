// What the command reads, saves and shows.

#include <algorithm>

#include "tests/cli/shell.hpp"
#include "tests/io/sample_files.hpp"

namespace hf::test {
namespace {

std::vector<double> weights_in(const std::string& path) { return load_network(backend(), path).parameters(); }

const std::string endless =
    "train " + bundled_table + " --hidden 8 --validation 0 --weight-decay 0 --updates 999999 --seconds 100";

}  // namespace

TEST_CASE("10 updates, a resume and 10 more give the same bits as 20, with or without the flags again") {
  const Folder folder;
  const std::string run = "train " + bundled_table + " --hidden 6 --seed 3 --ignore age --cg-steps 7 ";
  const std::string half = folder.path("half"), whole = folder.path("whole"),
                    resumed = folder.path("resumed");
  result_of(run + "--updates 10 --out " + half);
  const Json expected = result_of(run + "--updates 20 --out " + whole);
  for (const std::string& again : {run, "train " + bundled_table + " "}) {
    const Json got = result_of(again + "--updates 20 --resume " + half + " --out " + resumed);
    for (const char* field : {"updates", "products", "train", "validation"})
      CHECK(got.at(field) == expected.at(field));
    CHECK(weights_in(resumed) == weights_in(whole));
  }
  const std::string resume = "train " + bundled_table + " --resume " + half;
  check_contains(hfopt(resume + " --hidden 7").err, {"--hidden 6", "cannot change"});
  check_contains(hfopt(resume + " --cg-steps 8").err, {"another --cg-steps;"});

  result_of("train " + bundled_table + " --from " + half + " --updates 0 --weights-only --out " + resumed);
  CHECK(weights_in(resumed) == weights_in(half));
  CHECK(folder.read("resumed").find("hfopt.run.") == std::string::npos);
  CHECK(3 * folder.read("resumed").size() < folder.read("half").size());
  check_contains(hfopt("train " + bundled_table + " --resume " + resumed).err, {"no run to resume"});
}

TEST_SUITE("host") {
  TEST_CASE("a result that cannot be printed is a failure") {
    CHECK(shell("hfopt " + quick + on_device() + " --json >/dev/full").status == 1);
  }

  TEST_CASE("a killed run leaves a whole checkpoint, which goes on as the run would have") {
    const Folder folder;
    const std::string model = folder.path("model"),
                      fixed = "train " + bundled_table + " --hidden 8 --validation 0 --weight-decay 0";
    shell("hfopt " + endless + on_device() + " --checkpoint-seconds 0 --out " + model +
          " &\nwhile kill -0 $! && ! test -e " + model + "; do sleep 0.01; done\nkill -KILL $!; wait");
    const auto saved =
        static_cast<Index>(number(result_of(fixed + " --seconds 0 --resume " + model), "/updates"));
    const std::string updates = " --updates " + std::to_string(saved + 3);
    CHECK(saved > 0);
    CHECK(result_of(fixed + updates + " --resume " + model).at("train") ==
          result_of(fixed + updates).at("train"));
  }

  TEST_CASE("a write that fails leaves the earlier file whole, and the model elsewhere if there is room") {
    const Folder folder, refuge;
    const std::string model = folder.path("model"),
                      with_refuge = "TMPDIR=" + refuge.path("") + " hfopt " + quick + on_device();
    result_of(quick + " --seed 1 --out " + model);
    const std::string earlier = folder.read("model");
    const Outcome limited =
        shell("ulimit -f 2; " + with_refuge + " --quiet --checkpoint-seconds 0 --out " + model);
    CHECK(limited.status == 1);
    check_contains(limited.err, {"the run goes on", "error: writing " + model + " failed"});
    CHECK(folder.read("model") == earlier);
    CHECK(folder.file_count() + refuge.file_count() == 1);

    const Outcome full = shell(with_refuge + " --out /dev/full");
    const std::string saved = std::filesystem::directory_iterator(refuge.path(""))->path();
    check_contains(full.err, {"No space left", saved});
    CHECK(weights_in(saved).size() == 81);
  }

  TEST_CASE("a run outlives its standard error, and a damaged or newer model is refused") {
    const Folder folder;
    CHECK(shell("hfopt " + quick + " --out " + folder.path("model") + " 2>/dev/full").status == 0);
    std::string bytes = folder.read("model"), newer = bytes;
    bytes[bytes.size() - 9] ^= 1;
    newer[newer.find("hfopt.version") + 16] = '7';
    for (const auto& [file, cause] : {std::pair{bytes, "checksum"}, {newer, "format version 7"}}) {
      const Outcome outcome = shell("hfopt info " + folder.write("changed", file));
      CHECK(outcome.status == 2);
      check_contains(outcome.err, {cause});
    }
  }

  TEST_CASE("a table gives the same model from standard input, a spreadsheet's export, NumPy and IDX") {
    const Folder folder;
    const std::string options = " --hidden 2 --updates 2 --loss squared",
                      plain = folder.write("plain", "a,b,y\n1,2,5\n3,4,11\n5,7,19\n");
    const Json expected = result_of("train " + plain + options).at("train");
    const std::string idx =
        folder.write("x.gz", gzipped(std::string("\0\0\10\2\0\0\0\3\0\0\0\2\1\2\3\4\5\7", 18)));
    const std::string npz = folder.write("npz", small_npz("_train"));
    for (const std::string& data :
         {"- <" + plain,
          folder.write("export",
                       "My data;;\r\nno;a;b;y\r\n;m;m;kg\r\n1;1,0;2;5\r\n2;3;4;11\r\n3;5;7;19,0\r\n"),
          npz, npz + " --arrays x_train,y_train --test " + folder.write("test", small_npz("_test")),
          folder.write("npy",
                       npy_bytes("'<f4'", "(3, 3)", bytes_of<float>({1, 3, 5, 2, 4, 7, 5, 11, 19}), true)),
          idx + " --labels " + folder.write("y", "5\n11\n19\n")}) {
      CHECK_MESSAGE(result_of("train " + data + options).at("train") == expected, data);
    }
    CHECK(Json::parse(shell("gzip <" + plain + " | hfopt train - --json" + options + on_device()).out)
              .at("train") == expected);
  }

  TEST_CASE("the command says what it understood, and labels stay text in its CSV and its report") {
    const Folder folder;
    const std::string table = folder.write("t.csv",
                                           "Pets\nday,size,<i>,kind\n2020-01-01,1,a,=1+1\n2020-01-02,,a,=1+"
                                           "1\n2020-01-03,5,b,<b>\n2020-01-04,6,b,<b>\n");
    const Outcome trained = hfopt("train " + table + " --updates 9 --out " + folder.path("model") +
                                  " --report " + folder.path("report"));
    check_contains(trained.err, {"4 rows", "line 1 is skipped", "day (dates), size, <i> (2 categories)",
                                 "target:   kind", "classification into 2", "training mean: 1 in size"});
    check_contains(hfopt("predict " + folder.path("model") + " - <" + table).out,
                   {"kind,p(kind=<b>),p(kind==1+1)\n'=1+1,0.", "\n<b>,0."});
    const std::string page = folder.read("report");
    check_contains(page, {"Confusion matrix", "<th>&lt;b&gt;<th>=1+1", "&lt;i&gt;"});
    for (const char* unwanted : {"<b>", "<i>", "<script", "http", "src="})
      CHECK(page.find(unwanted) == std::string::npos);
  }

  TEST_CASE("the report and the history cover the whole run") {
    const Folder folder;
    const Json result =
        result_of(quick + " --report " + folder.path("report") + " --history " + folder.path("history"));
    check_contains(folder.read("report"), {"Loss", "validation", "Damping", "CG steps",
                                           "Predicted compressive_strength", "4 updates"});
    const Table history = read_table(folder.path("history"));
    REQUIRE(history.rows() == 4);
    CHECK(history.name(11) == "products");
    CHECK(history.number(3, 11) == number(result, "/products"));
    CHECK(history.text(0, 1) == "first");
  }

  TEST_CASE("a terminal gets one live line with the time that is left, and a pipe plain lines") {
    const Outcome terminal =
        shell("TERM=xterm script -qec 'hfopt " + quick + on_device() + "' /dev/null </dev/null");
    check_contains(terminal.out, {"\r[===         ] 1/4, at most ", " s left, loss ", "\r\x1b[K"});
    CHECK(terminal.out.find("damping") == std::string::npos);
    CHECK(hfopt(quick).err.find_first_of("\r\x1b") == std::string::npos);
  }
}

}  // namespace hf::test
