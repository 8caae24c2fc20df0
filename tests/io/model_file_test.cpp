#include <csignal>
#include <cstring>

#include <sys/resource.h>

#include "hf/io/model/safetensors.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  REQUIRE(text.find(from) != std::string::npos);
  return text.replace(text.find(from), from.size(), to);
}

/// Makes writes past a size fail, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &usual_);
    const rlimit lowered{bytes, usual_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &lowered);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;

  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &usual_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit usual_{};
};

}  // namespace

TEST_CASE("a network comes back with the same bits, on this backend and on the CPU") {
  for_both_types([](DType dtype) {
    const Folder folder;
    const Network saved(backend(), {3, {{5, relu()}, {2, exponential()}, {4, linear()}}, softmax_loss()},
                        {.dtype = dtype});
    save(saved, folder.path("net"));
    for (const BackendHandle& handle : {backend(), make_backend({.device = Device::cpu})}) {
      const Network loaded = load_network(handle, folder.path("net"));
      CHECK(loaded.architecture() == saved.architecture());
      CHECK(loaded.dtype() == dtype);
      CHECK(loaded.parameters() == saved.parameters());
    }
    const Matrix inputs = random_matrix(1, 3, 1);
    CHECK(load_model(backend(), folder.path("net")).predict(Table(inputs)).number(0, 4) ==
          saved.predict(inputs)(0, 3));
    CHECK(folder.file_count() == 1);
  });
}

TEST_CASE("a model comes back with its scaling and its classes") {
  const Folder folder;
  for (const char* text : {"a,b,y\n0.1,7,1e5\n0.7,7,3e5\n0.3,7,1e6\n", "a,b,y\n1,2,été\n3,5,\"x,y\"\n"}) {
    const Table table = read_table(folder.write("t.csv", text));
    const Model saved(backend(), table, {.hidden = {3}});
    save(saved, folder.path("model"));
    const Model loaded = load_model(backend(), folder.path("model"));
    CHECK(loaded.describe() == saved.describe());
    CHECK(loaded.predict(table).text(1, 0) == saved.predict(table).text(1, 0));
    CHECK(loaded.evaluate(table).loss == saved.evaluate(table).loss);
  }
}

TEST_CASE("a model's bytes are its file, and open without one") {
  const Folder folder;
  const Table table = table_of("a,b,y\n1,2,oak\n3,5,elm\n");
  const Model model(backend(), table, {.hidden = {3}});
  save(model, folder.path("model"));
  const std::string bytes = to_bytes(model);
  CHECK(bytes == folder.read("model"));
  CHECK(model_from_bytes(backend(), bytes).evaluate(table).loss == model.evaluate(table).loss);
  check_rejected([&] { model_from_bytes(backend(), bytes.substr(0, bytes.size() - 1)); },
                 {"model in memory"});
}

TEST_SUITE("host") {
  TEST_CASE("the file holds PyTorch's tensors") {
    const Folder folder;
    Network net(backend(), mlp({3, 2}));
    net.set_parameters({1, 2, 3, 4, 5, 6, 7, 8});
    save(net, folder.path("net"));
    const safetensors::Contents contents = safetensors::parse(folder.read("net"));
    const safetensors::Array& weight = contents.arrays.at("layers.0.weight");
    CHECK(weight.shape == std::vector<Index>{2, 3});
    std::vector<float> values(6);
    std::memcpy(values.data(), weight.bytes.data(), weight.bytes.size());
    CHECK(values == std::vector<float>{1, 2, 3, 4, 5, 6});
    CHECK(contents.arrays.at("layers.0.bias").shape == std::vector<Index>{2});
  }

  TEST_CASE("a model of format 1 still opens, and predicts what it did") {
    const Model model = load_model(backend(), "tests/io/format1.safetensors");
    // The expected values were computed from the same file with the safetensors package and NumPy.
    const Table answers = model.predict(Table(Matrix{{1, 2}}, {"height", "width"}));
    CHECK(answers.text(0, 0) == "square");
    CHECK(answers.number(0, 1) == near(0.4908568, 1e-5));
  }

  TEST_CASE("so does a recurrent one") {
    const Model model = load_model(backend(), "tests/io/format1-recurrent.safetensors");
    // The expected values were computed from the same file with PyTorch's LSTM.
    const Table answers = model.predict(Table(Matrix{{7, 1, 2}, {7, 0, 3}}, {"id", "x", "y"}));
    CHECK(answers.number(0, 0) == near(2.67260467073952, 1e-12));
    CHECK(answers.number(1, 1) == near(1.0526262917943998, 1e-12));
  }

  TEST_CASE("a damaged, foreign or newer file is refused by name") {
    const Folder folder;
    const BackendHandle handle = backend();
    save(Network(handle, mlp({2, 2})), folder.path("net"));
    const std::string good = folder.read("net");
    const auto open = [&](const std::string& bytes) {
      return [&, bytes] { load_model(handle, folder.write("bad", bytes)); };
    };
    check_rejected(open("a,b\n1,2\n3,4\n"), {"bad", "not a safetensors file"});
    check_rejected(open(replaced(good, R"("hfopt.version":"2")", R"("hfopt.version":"3")")),
                   {"version 3", "newer"});
    check_rejected(open(replaced(good, "hfopt.version", "other.version")), {"not an hfopt model"});
    check_rejected(open(replaced(good, "linear", "relu  ")), {"checksum"});
    check_rejected(open(good.substr(0, good.size() - 1) + "x"), {"checksum"});
    for (std::size_t size = 0; size < good.size(); ++size)
      CHECK_THROWS_AS(open(good.substr(0, size))(), InputError);

    // Any one changed byte is refused, or is in a part that carries no meaning.
    const std::vector<double> weights = load_network(handle, folder.path("net")).parameters();
    for (std::size_t at = 0; at < good.size(); ++at) {
      std::string changed = good;
      changed[at] ^= 1;
      const std::string message = message_of(
          [&] { CHECK(load_network(handle, folder.write("bad", changed)).parameters() == weights); });
      CHECK((message.starts_with("cannot open the model") || message == "(nothing was thrown)"));
    }
  }

  TEST_CASE("a save that fails leaves the old file, and nothing else") {
    const Folder folder;
    const Network net(backend(), mlp({50, 50}));
    folder.write("net", "the old model");
    const auto save_on_a_full_disk = [&] {
      const FileSizeLimit limit(1000);
      save(net, folder.path("net"));
    };
    check_contains(message_of<Error>(save_on_a_full_disk), {"writing", "failed"});
    check_rejected([&] { check_can_save(folder.path("net")); }, {"not an hfopt model"});
    check_can_save(folder.path("new"));
    check_rejected([&] { check_can_save(folder.path("absent/net")); }, {"absent/net", "No such file"});
    check_rejected([&] { save(net, folder.path("")); }, {"folder"});
    CHECK(folder.read("net") == "the old model");
    CHECK(folder.file_count() == 1);
  }
}

}  // namespace hf::test
