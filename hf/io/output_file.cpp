#include "hf/io/output_file.hpp"

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include <fcntl.h>
#include <unistd.h>

#include "hf/core/require.hpp"

namespace hf {
namespace {

namespace fs = std::filesystem;

std::string last_error() { return std::generic_category().message(errno); }

/// A new file beside the destination, which is removed again unless it is committed.
/// A destination such as /dev/null or a pipe must not be replaced, and is written directly.
class Replacement {
 public:
  explicit Replacement(const fs::path& path) : name_(path.string()) {
    static std::atomic<unsigned> serial = 0;
    std::error_code ignored;
    require(!path.empty(), "cannot write a file without a name");
    require(!fs::is_directory(path, ignored), "cannot write {}: it is a folder", name_);
    const bool exists = fs::exists(path, ignored);
    if (!exists || fs::is_regular_file(path, ignored)) {
      destination_ = exists ? fs::canonical(path) : path;  // Through links, so that they stay links.
      temporary_ = destination_.parent_path() / fmt::format(".hfopt-{}-{}.tmp", getpid(), serial++);
    }
    file_ = std::fopen((temporary_.empty() ? path : temporary_).c_str(), "wb");
    if (file_ == nullptr) reject("cannot write {}: {}", name_, last_error());
    if (exists && !temporary_.empty())
      fs::permissions(temporary_, fs::status(path, ignored).permissions(), ignored);
  }

  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  ~Replacement() {
    std::fclose(file_);
    if (!temporary_.empty()) std::remove(temporary_.c_str());
  }

  void commit(std::string_view bytes) {
    bool done = std::fwrite(bytes.data(), 1, bytes.size(), file_) == bytes.size() && std::fflush(file_) == 0;
    if (done && !temporary_.empty()) {
      done = fsync(fileno(file_)) == 0 && std::rename(temporary_.c_str(), destination_.c_str()) == 0;
    }
    if (!done) throw Error(fmt::format("writing {} failed: {}", name_, last_error()));
    if (!temporary_.empty()) sync_folder();
    temporary_.clear();
  }

 private:
  // So that the new name survives a loss of power. If that fails, either file is still whole.
  void sync_folder() const {
    const int folder = open((destination_.parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC);
    if (folder < 0) return;
    fsync(folder);
    close(folder);
  }

  std::string name_;
  fs::path destination_;
  fs::path temporary_;
  std::FILE* file_ = nullptr;
};

}  // namespace

void write_file(const fs::path& path, std::string_view bytes) { Replacement(path).commit(bytes); }

void require_writable(const fs::path& path) {
  std::error_code ignored;
  // Opening a pipe would wait for its reader, and closing it would send that reader away.
  if (!fs::is_fifo(path, ignored)) const Replacement trial(path);
}

}  // namespace hf
