// However a run ends, its work is kept, and no other file is harmed.

#include <csignal>

#include <sys/inotify.h>
#include <unistd.h>

#include "tests/cli/shell.hpp"

namespace hf::test {
namespace {

namespace fs = std::filesystem;

const std::string without_end =
    "train " + bundled_table + " --validation 0 --weight-decay 0 --updates 999999";

/// Starts the command in the background, and goes on with `then` once it has made an update.
Outcome once_training(const Folder& folder, const std::string& arguments, const std::string& then) {
  const std::string log = folder.path("log");
  return shell("hfopt " + without_end + " --seconds 120 --json " + arguments + on_device() + " 2>" + log +
               " &\nwhile kill -0 $! && ! grep -qs damping " + log + "; do sleep 0.02; done\n" + then +
               "; wait $!");
}

double error_of(const std::string& model) {
  return load_model(backend(), model).evaluate(read_table(bundled_table)).rmse.value();
}

/// How often the action moves a finished file into the folder under that name.
Index count_moves(const Folder& folder, const std::string& name, const std::function<void()>& action) {
  const int watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  // The system merges equal events in a row, so both halves of a move are asked for.
  REQUIRE(inotify_add_watch(watcher, folder.path("").c_str(), IN_MOVE) >= 0);
  action();
  std::string events(1 << 12, '\0');
  events.resize(std::max<ssize_t>(read(watcher, events.data(), events.size()), 0));
  close(watcher);
  return occurrences(events, name + '\0');
}

}  // namespace

TEST_CASE("a signal finishes the update, saves, and sets the exit status, however often it comes") {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR1}) {
    CAPTURE(signal);
    const Folder folder;
    const std::string model = folder.path("model"), kill = "kill -" + std::to_string(signal) + " $!";
    // nohup, which the tests may run under, would leave it ignored.
    const auto usual = std::signal(SIGHUP, SIG_DFL);
    Outcome outcome;
    const Index saves = count_moves(folder, "model", [&] {
      outcome = once_training(
          folder, "--checkpoint-seconds 999 --out " + model,
          signal == SIGINT ? kill : "while " + kill + " && ! test -e " + model + "; do :; done");
    });
    std::signal(SIGHUP, usual);
    CHECK_MESSAGE(saves == 2, "one is saved at once, in case a kill follows, and one after the metrics");
    CHECK(outcome.status == 128 + signal);
    CHECK(Json::parse(outcome.out).at("stop") == "interrupted");
    CHECK(error_of(model) < 16);
  }
}

TEST_SUITE("host") {
  // The save waits for a reader of the pipe, so only the second signal can end the program.
  TEST_CASE("a second Ctrl-C ends the run at once") {
    const Folder folder;
    shell("mkfifo " + folder.path("pipe"));
    const Outcome outcome =
        once_training(folder, "--out " + folder.path("pipe"), "kill -INT $!; sleep 0.5; kill -INT $!");
    CHECK(outcome.status == 128 + SIGINT);
    CHECK(outcome.out.empty());
  }

  TEST_CASE("a run outlives the reader of its output") {
    const Folder folder;
    const std::string outputs = " --out " + folder.path("model") + " --history " + folder.path("history") +
                                " --report " + folder.path("report");
    // The command only gets its data once the reader has gone.
    shell("mkfifo " + folder.path("data") + "; { hfopt train " + folder.path("data") +
          " --hidden 8 --updates 9" + outputs + on_device() + " 2>&1; echo $? >" + folder.path("status") +
          "; } | { exec <&-; cat " + bundled_table + " >" + folder.path("data") + "; }");
    CHECK(folder.read("status") == "1\n");
    CHECK(error_of(folder.path("model")) < 16);
    CHECK(read_table(folder.path("history")).rows() == 9);
    check_contains(folder.read("report"), {"9 updates"});
  }

  TEST_CASE("runs that save into one folder each get their own model, and a kill leaves no litter") {
    const Folder folder, logs;
    // Where the system allows it, each is process 1 of a namespace, as in a container.
    const std::string contained = shell("unshare -rpf true").status == 0 ? "unshare -rpf " : "";
    const auto run = [&](const std::string& width) {
      return contained + "hfopt " + without_end + " --seconds 1 --checkpoint-seconds 0 --quiet --hidden " +
             width + " --out " + folder.path(width) + on_device();
    };
    CHECK(shell(run("3") + " &\n" + run("5") + " && wait $!").err.empty());
    for (const Index width : {3, 5})
      CHECK(load_model(backend(), folder.path(std::to_string(width)))
                .network()
                .architecture()
                .layers[0]
                .width == width);

    folder.write(".hfopt-draft-0123456789abcdef", "left by a kill on a network's file system");
    once_training(logs, "--checkpoint-seconds 0 --out " + folder.path("3"), "kill -KILL $!");
    const std::string held = folder.write(".hfopt-draft-fedcba9876543210", "being written");
    shell("flock " + held + " hfopt " + quick + " --out " + folder.path("3") + on_device());
    CHECK(fs::exists(held));
    CHECK(folder.file_count() == 3);
  }

  TEST_CASE("an output replaces only an empty file, or one of its own kind") {
    const Folder folder;
    const std::array<std::string, 3> kinds{"out", "history", "report"};
    for (const std::string& kind : kinds) {
      folder.write(kind, "");
      for (int turn = 0; turn < 2; ++turn) result_of(quick + " --" + kind + " " + folder.path(kind));
    }
    folder.write("data", "a,y\n1,2\n3,5\n");
    for (const std::string& kind : kinds) {
      for (const char* other : {"out", "history", "report", "data"}) {
        if (kind == other) continue;
        const std::string before = folder.read(other);
        const Outcome outcome = hfopt(quick + " --" + kind + " " + folder.path(other));
        CHECK(outcome.status == 2);
        check_contains(outcome.err, {"would overwrite a file that is not"});
        CHECK(folder.read(other) == before);
      }
    }
    check_contains(hfopt("train - --out " + folder.path("data") + " <" + folder.path("data")).err,
                   {"would overwrite the data"});
    check_contains(hfopt("train - --history " + folder.path("history") + " <" + folder.path("history")).err,
                   {"would overwrite the data"});
    CHECK(hfopt(quick + " --out " + folder.path(std::string(300, 'x'))).status == 2);
  }

  TEST_CASE("a long run without --out is kept among the temporary files, also after --resume") {
    const Folder temporary;
    const auto run = [&](const std::string& arguments) {
      const Outcome outcome = shell("TMPDIR=" + temporary.path("") + " hfopt " + without_end +
                                    " --quiet --json" + arguments + on_device());
      const Json result = Json::parse(outcome.out);
      check_contains(outcome.err, {result.at("model")});
      CHECK(error_of(result.at("model")) == near(number(result, "/train/rmse"), 1e-4));
      return result;
    };
    const Json first = run(" --method sgd --seconds 2.1"),
               second = run(" --seconds 2.1 --resume " + first.at("model").get<std::string>());
    CHECK(second.at("updates") > first.at("updates"));
    CHECK(temporary.file_count() == 2);
  }

  TEST_CASE("if the last save fails, the metrics, the history and the report are still written") {
    const Folder folder;
    const Outcome outcome = hfopt(quick + " --json --out /dev/full --history " + folder.path("history") +
                                  " --report " + folder.path("report"));
    CHECK(outcome.status == 1);
    CHECK(number(Json::parse(outcome.out), "/updates") == 4);
    CHECK(read_table(folder.path("history")).rows() == 4);
    check_contains(folder.read("report"), {"4 updates"});

    CHECK(hfopt(quick + " --history /dev/full --report " + folder.path("second")).status == 1);
    check_contains(folder.read("second"), {"4 updates"});
  }

  TEST_CASE("a descriptor is written to, and the file behind it keeps all else") {
    check_contains(hfopt(quick + " --json --history /dev/stdout").out, {"number,stage,loss,", "\"rows\""});
    check_contains(hfopt(quick + " --history /dev/stderr").err, {"inputs:", "number,stage,loss,"});
    const Folder folder;
    const std::string log = folder.write("log", "earlier\n");
    CHECK(hfopt(quick + " --history /dev/fd/7 7>>" + log).status == 0);
    CHECK(folder.read("log").starts_with("earlier\nnumber,stage,loss,"));
    CHECK(hfopt(quick + " --history /dev/fd/7 7<" + log).status == 2);
    CHECK(hfopt(quick + " --history /dev/fd/7 7>&-").status == 2);
  }

  TEST_CASE("a link is followed, even to a file that does not exist yet") {
    const Folder folder;
    fs::create_directory(folder.path("runs"));
    fs::create_symlink("runs/next", folder.path("latest"));
    fs::create_symlink("model", folder.path("runs/next"));
    check_contains(
        hfopt(quick + " --out " + folder.path("latest") + " --history " + folder.path("runs/model")).err,
        {"would overwrite the file of --out"});
    result_of(quick + " --out " + folder.path("latest"));
    CHECK(fs::is_symlink(folder.path("latest")));
    CHECK(error_of(folder.path("runs/model")) < 16);

    fs::create_symlink("circle", folder.path("circle"));
    check_contains(hfopt(quick + " --out " + folder.path("circle")).err, {"in a circle"});
  }
}

}  // namespace hf::test
