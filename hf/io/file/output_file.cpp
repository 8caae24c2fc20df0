#include "hf/io/file/output_file.hpp"

#include <cerrno>
#include <cstdio>
#include <optional>
#include <random>
#include <system_error>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hf/api/types.hpp"
#include "hf/core/base/require.hpp"
#include "hf/io/file/input_file.hpp"

namespace hf {
namespace {

namespace fs = std::filesystem;

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

constexpr std::string_view draft_prefix = ".hfopt-draft-";

std::string last_error() { return std::generic_category().message(errno); }

File adopt(int descriptor) { return {descriptor < 0 ? nullptr : fdopen(descriptor, "wb"), std::fclose}; }

File open_file(const fs::path& path, int flags) {
  return adopt(open(path.c_str(), flags | O_WRONLY | O_CLOEXEC, 0666));
}

/// The descriptor that a name such as /dev/fd/1 stands for, or -1 if it is not open.
std::optional<int> descriptor_called(const fs::path& file) {
  std::error_code error;
  if (!fs::equivalent(file.parent_path(), "/proc/self/fd", error)) return std::nullopt;
  return fs::is_symlink(file, error) ? std::stoi(file.filename()) : -1;
}

/// The file at the end of any links, which need not exist, or the descriptor that they lead to.
fs::path end_of_links(const fs::path& path) {
  constexpr int most_links = 40;
  std::error_code error;
  require(!path.empty(), "cannot write a file without a name");
  require(!fs::is_directory(path, error), "cannot write {}: it is a folder", path.string());
  fs::path file = fs::absolute(path);
  for (int links = 0; fs::is_symlink(file, error) && !descriptor_called(file); ++links) {
    require(links < most_links, "cannot write {}: its links lead in a circle", path.string());
    file = file.parent_path() / fs::read_symlink(file);
  }
  return file;
}

/// Such as /dev/null, a pipe or /dev/stdout, which must not be replaced, but written directly.
bool is_stream(const fs::path& path) {
  std::error_code error;
  const fs::path file = end_of_links(path);
  return descriptor_called(file) || (fs::exists(path, error) && !fs::is_regular_file(file, error));
}

/// A file's next contents, in its folder. The draft has no name until it is whole, so a kill leaves nothing
/// behind. A file system such as NFS cannot do that, so a draft is also locked while its writer lives.
class Draft : Immovable {
 public:
  Draft(const fs::path& destination, const std::string& shown) : destination_(destination) {
    // Process numbers repeat from one container to the next, so the name is random.
    std::random_device random;
    path_ = destination.parent_path() / fmt::format("{}{:08x}{:08x}", draft_prefix, random(), random());
    file_ = open_file(destination.parent_path(), O_TMPFILE);
    is_named_ = !file_ || access(handle().c_str(), F_OK) != 0;
    if (is_named_) file_ = open_file(path_, O_CREAT | O_EXCL);
    if (!file_) reject("cannot write {}: {}", shown, last_error());
    flock(descriptor(), LOCK_EX | LOCK_NB);
    if (struct stat old{}; stat(destination.c_str(), &old) == 0) fchmod(descriptor(), old.st_mode & 0777);
  }
  ~Draft() { unlink(path_.c_str()); }

  std::FILE* file() const { return file_.get(); }

  bool replace_destination() const {
    if (fsync(descriptor()) != 0 ||
        (!is_named_ && linkat(AT_FDCWD, handle().c_str(), AT_FDCWD, path_.c_str(), AT_SYMLINK_FOLLOW) != 0) ||
        std::rename(path_.c_str(), destination_.c_str()) != 0)
      return false;
    // This makes the new name survive a loss of power. If it fails, either file is still whole.
    const File folder(std::fopen(destination_.parent_path().c_str(), "re"), std::fclose);
    if (folder) fsync(fileno(folder.get()));
    return true;
  }

  /// Removes the drafts of writers that were killed. An empty one may be about to be locked.
  static void clear_away(const fs::path& folder) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
      if (!entry->path().filename().string().starts_with(draft_prefix)) continue;
      const File draft = open_file(entry->path(), O_NONBLOCK | O_NOFOLLOW);
      if (draft && flock(fileno(draft.get()), LOCK_EX | LOCK_NB) == 0 && entry->file_size(error) > 0)
        fs::remove(entry->path(), error);
    }
  }

 private:
  int descriptor() const { return fileno(file_.get()); }
  std::string handle() const { return fmt::format("/proc/self/fd/{}", descriptor()); }

  fs::path destination_, path_;
  File file_{nullptr, std::fclose};
  bool is_named_ = false;
};

File open_directly(const fs::path& path) {
  // A copy of a descriptor shares its position, so that neither overwrites what the other has written.
  const std::optional<int> descriptor = descriptor_called(end_of_links(path));
  if (descriptor && (fcntl(*descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY)
    reject("cannot write {}: it is only open for reading", path.string());
  File file = descriptor ? adopt(fcntl(*descriptor, F_DUPFD_CLOEXEC, 0)) : open_file(path, O_TRUNC);
  if (!file) reject("cannot write {}: {}", path.string(), last_error());
  return file;
}

}  // namespace

void write_file(const fs::path& path, std::string_view bytes) {
  const auto write_to = [&](std::FILE* file) {
    return std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() && std::fflush(file) == 0;
  };
  const auto require_done = [&](bool is_done) {
    if (!is_done) throw Error(fmt::format("writing {} failed: {}", path.string(), last_error()));
  };
  if (is_stream(path)) return require_done(write_to(open_directly(path).get()));
  const Draft draft(end_of_links(path), path.string());
  require_done(write_to(draft.file()) && draft.replace_destination());
}

fs::path require_replaceable(const fs::path& path, std::string_view kind,
                             const std::function<bool(std::string_view)>& is_of_kind) {
  constexpr std::size_t telling_bytes = std::size_t{1} << 20;
  std::error_code error;
  const fs::path destination = end_of_links(path);
  if (descriptor_called(destination)) {
    open_directly(path);
    return path;
  }
  if (is_stream(path)) {
    // Opening a pipe would wait for its reader, and closing it would send that reader away.
    if (!fs::is_fifo(path, error) && access(path.c_str(), W_OK) != 0)
      reject("cannot write {}: {}", path.string(), last_error());
    return path;
  }
  const Draft trial(destination, path.string());
  // A name that is too long would otherwise only fail at the end.
  if (!fs::exists(destination, error) && error) reject("cannot write {}: {}", path.string(), error.message());
  require(!fs::exists(destination) || fs::is_empty(destination) ||
              is_of_kind(InputFile(destination).peek(telling_bytes)),
          "saving to {} would overwrite a file that is not {}; choose another name, or delete that file",
          path.string(), kind);
  Draft::clear_away(destination.parent_path());
  return fs::weakly_canonical(destination);
}

}  // namespace hf
