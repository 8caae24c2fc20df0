#include "hf/core/base/random.hpp"
#include "tests/fuzz/use_file.hpp"
#include "tests/io/sample_files.hpp"

namespace hf::test {

TEST_CASE("a file with a few random changes is read or refused, and does no harm" *
          doctest::test_suite("host")) {
  const BackendHandle handle = backend({.threads = 1});
  const Folder folder;
  save(Network(handle, mlp({1, 1})), folder.path("model"));
  const std::string text =
      "Title\nid;\"a "
      "\"\"b\"\"\";kind;day;y\n;kg;;;m\n1;1.234,5;oak;2020-01-02;2\r\n2;NA;'=x;2020-01-03;3,5\n3;-2e3;oak;;"
      "1\n";
  const std::vector<std::string> samples{
      text,
      gzipped(text),
      "fields=['u']\n[domain]\nx=[0,'pi']\n[[condition]]\nat={x=0}\nequation='diff(u^2,x)+u_xx=sin(x)'\n",
      small_npz(),
      folder.read("model"),
      npy_bytes("[('a', '>f2'), ('b', '<U1')]", "(2,)", std::string("ab1\0\0\0cd2\0\0\0", 12)),
      std::string("\0\0\10\2\0\0\0\2\0\0\0\2\1\2\3\5", 16)};
  const std::string_view telling("\"\n\r,;.-9 (\0\377", 12);
  Random random(0, Random::Use::probes);
  Index taken = 0, trials = 0;
  for (const std::string& sample : samples) {
    REQUIRE(use_file(handle, folder.write("sample", sample)) > 0);
    for (int trial = 0; trial < 400; ++trial, ++trials) {
      std::string bytes = sample;
      for (Index changes = 1 + random.below(3); changes > 0 && !bytes.empty(); --changes) {
        const Index at = random.below(std::ssize(bytes));
        const char letter = random.below(2) == 0 ? telling[random.below(std::ssize(telling))]
                                                 : static_cast<char>(random.bits());
        bytes.replace(at, random.below(8) == 0 ? random.below(40) : 1,
                      random.below(8) == 0 ? random.below(3) : 1, letter);
      }
      taken += use_file(handle, folder.write("changed", bytes)) > 0 ? 1 : 0;
    }
  }
  CHECK(taken > trials / 20);
  CHECK(taken < trials / 2);
}

}  // namespace hf::test
