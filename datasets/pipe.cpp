#include "datasets/pipe.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <cstring>
#include <thread>
#include <utility>

#include "core/files.hpp"
#include "datasets/formats/cell_text.hpp"

namespace tessera::datasets {

namespace {

// Whether the quote at the end of a text starts a cell or is doubled, unlike the one in 5" disk.
bool may_open_quote(const std::string& text) {
  return text.size() == 1 || text == "\xEF\xBB\xBF\"" ||
         std::string_view(",;| \t\r\n\"").find(text[text.size() - 2]) != std::string_view::npos;
}

// It goes on past its lines while a quote is open. The first revision let any quote open one.
std::string read_lines(gzFile source, std::size_t wanted, std::size_t bytes,
                       const Reading& reading) {
  std::string text;
  std::size_t quote = std::string::npos;
  for (std::size_t lines = 0;;) {
    const int byte = gzgetc(source);
    if (byte < 0) break;
    text.push_back(static_cast<char>(byte));
    if (byte == '"')
      quote = quote == std::string::npos && (reading.is_first_revision || may_open_quote(text))
                  ? text.size()
                  : std::string::npos;
    if (byte != '\n' && (byte != '\r' || gzungetc(gzgetc(source), source) == '\n')) continue;
    if ((++lines >= wanted || text.size() >= bytes) &&
        (quote == std::string::npos || text.size() - quote > longest_quote))
      break;
  }
  int status = Z_OK;
  const std::string cause = gzerror(source, &status);
  if (status != Z_OK)
    throw InputError(fmt::format("cannot read {}{}", reading.shown_name,
                                 cause.substr(std::min(cause.rfind(": "), cause.size()))));
  return text;
}

std::uint64_t lines_in(const std::string& text) {
  return std::ranges::count(text, text.find('\n') == std::string::npos ? '\r' : '\n');
}

}  // namespace

Pipe::Pipe(const Readers& readers, const std::string& path, Reading reading, std::size_t lines,
           std::size_t bytes, std::size_t first_lines)
    : readers_(readers),
      reading_(std::move(reading)),
      lines_(lines),
      bytes_(bytes),
      batch_(nullptr, std::fclose) {
  reading_.shown_name = path == "-"            ? "standard input"
                        : is_memory_file(path) ? file_name_of(path)
                                               : path;
  if (!readers.cluster.is_root()) return;
  source_.reset(path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rb"),
                gzclose);
  if (!source_)
    throw InputError(fmt::format("cannot read {}: {}", reading_.shown_name, std::strerror(errno)));
  read_ahead(std::max(lines, first_lines));
}

// The thread is never waited for, as the writer may stall for good.
void Pipe::read_ahead(std::size_t lines) {
  std::packaged_task<std::string()> task(
      [source = source_, lines, bytes = bytes_, reading = reading_] {
        return read_lines(source.get(), lines, bytes, reading);
      });
  ahead_ = task.get_future();
  std::thread(std::move(task)).detach();
}

void Pipe::seek(const Bookmark& bookmark, const std::function<bool()>& advance) const {
  for (bool more = true; more && bookmark.batches > batches_;) more = advance();
  if (bookmark.batches != batches_ || bookmark.digest != seen_.hex())
    throw InputError(reading_.shown_name +
                     " does not begin with the lines that the checkpoint has learnt from; send the "
                     "same lines again, or start in another folder");
}

bool Pipe::has_come() const {
  return !source_ || ahead_.wait_for(std::chrono::milliseconds(20)) == std::future_status::ready;
}

std::unique_ptr<Table> Pipe::next(const Schema* known) {
  const std::string text = readers_.cluster.broadcast(source_ ? ahead_.get() : "");
  if (source_) read_ahead(lines_);
  if (reading_.first_part && text.empty()) return nullptr;
  if (!reading_.first_part && text.find('\0') != std::string::npos)
    throw InputError(reading_.shown_name +
                     " is not UTF-8 text, and only text can come through a pipe; give a file");
  seen_.add(text);
  ++batches_;

  batch_.reset(fdopen(memfd_create("tessera-batch", MFD_CLOEXEC), "w"));
  for (const std::string* part : {&std::as_const(head_), &text}) {
    if (!batch_ || std::fwrite(part->data(), 1, part->size(), batch_.get()) != part->size() ||
        std::fflush(batch_.get()) != 0)
      throw Error(fmt::format("cannot hold a batch of {}: {}; lower --batch-rows",
                              reading_.shown_name, std::strerror(errno)));
  }
  auto table = std::make_unique<Table>(
      readers_, fmt::format("/proc/self/fd/{}", fileno(batch_.get())), reading_, known);
  const Layout& layout = table->layout();
  reading_.lines_left_out += lines_in(text);
  if (reading_.mark_so_far == 0) reading_.mark_so_far = table->decimal_mark();
  if (reading_.first_part) return table;

  // Later batches are read as this one was.
  head_ = text.substr(0, layout.begin);
  reading_.lines_left_out -= lines_in(head_);
  reading_.format = table->is_sparse() ? "libsvm" : "table";
  reading_.first_part = std::make_shared<Layout>(layout);
  reading_.first_index = layout.first_index;
  return table;
}

void FreshNotices::operator()(const std::string& notice) {
  constexpr std::size_t most = 20;
  if (notice.empty() || told_.size() > most || !told_.insert(notice).second) return;
  tell_(told_.size() > most ? "further notices about the rows are left out" : notice);
}

}  // namespace tessera::datasets
