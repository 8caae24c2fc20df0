// The command under a memory budget, and under mpirun.

#include "tests/cli/shell.hpp"
#include "tests/io/sample_files.hpp"

namespace hf::test {
namespace {

std::string under_mpirun(int ranks) {
  return "timeout 100 mpirun --allow-run-as-root --oversubscribe --bind-to none -n " + std::to_string(ranks) +
         " ";
}

Outcome hfopt_on(int ranks, const std::string& arguments) {
  return shell(under_mpirun(ranks) + "hfopt " + arguments + on_device());
}

std::string write_random_npy(const Folder& folder) {
  const Matrix cells = random_matrix(20'000, 5, 1);
  return folder.write("t.npy",
                      npy_bytes("'<f8'", "(20000, 5)", bytes_of<double>({cells.begin(), cells.end()})));
}

std::string noisy_line(Index rows) {
  const Matrix numbers = random_matrix(rows, 2, 1);
  std::string text = "x,y\n";
  for (Index row = 0; row < rows; ++row)
    text +=
        std::to_string(numbers(row, 0)) + "," + std::to_string(numbers(row, 0) + numbers(row, 1) / 3) + "\n";
  return text;
}

}  // namespace

TEST_CASE("a memory budget changes nothing but rounding, and one that is too small says what is needed") {
  const Folder folder;
  const std::string run =
      "train " + write_random_npy(folder) +
      " --hidden 4 --dtype f64 --updates 2 --cg-steps 3 --preconditioner-batch 50 --report " +
      folder.path("r.html");
  CHECK(number(result_of(run + " --memory 0.6M"), "/train/rmse") ==
        near(number(result_of(run), "/train/rmse"), 1e-10));
  for (const auto& [size, cause] :
       {std::pair{"1KiB", "the memory budget is 0.001024 MB"}, {"500", "such as 500M"}, {"0G", "above 0"}}) {
    const Outcome outcome = hfopt(run + " --memory " + size);
    CHECK(outcome.status == 2);
    check_contains(outcome.err, {cause});
  }
}

TEST_CASE("the budget that a refusal names is enough for every stage of the fit") {
  const Folder folder;
  const std::string table = folder.write("t.csv", noisy_line(60));
  for (const std::string options :
       {" --hidden 3", " --hidden 3 --chunk-size 50", " --hidden 200,200 --updates 1"}) {
    const std::string run = "train " + table + options + " --memory ";
    const std::string refusal = hfopt(run + "1K").err;
    const std::size_t first = refusal.find("need ") + 5;
    const std::string megabytes = refusal.substr(first, refusal.find(' ', first) - first);
    const Outcome outcome = hfopt(run + megabytes + "M");
    CHECK_MESSAGE(outcome.status == 0, outcome.err);
    const Outcome short_of_it = hfopt(run + std::to_string(std::stod(megabytes) - 0.011) + "M");
    CHECK(short_of_it.status == 2);
    CHECK(short_of_it.err.find("damping") == std::string::npos);
  }
}

TEST_CASE("a mapped file that shrinks during a run ends it with a message") {
  const Folder folder;
  const std::string table = write_random_npy(folder), log = folder.path("log");
  const Outcome outcome =
      shell("hfopt train " + table + " --hidden 4 --preconditioner-batch 50 --memory 0.6M --validation 0" +
            " --weight-decay 0 --updates 999999 --seconds 60" + on_device() + " 2>" + log +
            " &\nwhile kill -0 $! && ! grep -qs damping " + log + "; do sleep 0.01; done\n: >" + table +
            "; wait $!");
  CHECK(outcome.status == 1);
  check_contains(folder.read("log"), {"a mapped file has been cut short"});
}

TEST_SUITE("mpirun") {
  TEST_CASE("one, two and three ranks write the same model, and resume one another's runs") {
    const Folder folder;
    const std::string run = "train " + bundled_table + " --hidden 8 --dtype f64 --cg-steps 4 --json --out " +
                            folder.path("model");
    const Json alone = Json::parse(hfopt(run + " --updates 12").out);
    for (const int ranks : {3, 1, 2}) {
      const std::string more =
          ranks == 3 ? " --updates 4"
                     : " --resume " + folder.path("model") + " --updates " + std::to_string(4 + 4 * ranks);
      const Outcome outcome = hfopt_on(ranks, run + more);
      REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
      CHECK(occurrences(outcome.err, "Saved the model") == 1);
      if (ranks == 2)
        CHECK(number(Json::parse(outcome.out), "/validation/rmse") ==
              near(number(alone, "/validation/rmse"), 1e-8));
    }
    CHECK(folder.file_count() == 1);
  }

  TEST_CASE("a failure on one rank ends the job with its message and status") {
    const Outcome outcome = shell(under_mpirun(2) + "hfopt " + quick + on_device() +
                                  " : -n 1 hfopt train none.csv" + on_device());
    CHECK(outcome.status == 2);
    CHECK(occurrences(outcome.err, "hfopt: error: rank 2: cannot read none.csv") == 1);
    check_contains(hfopt_on(2, "train - <" + bundled_table).err, {"not standard input"});
  }
}

}  // namespace hf::test
