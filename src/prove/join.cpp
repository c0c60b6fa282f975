#include "prove/join.hpp"

#include <cstring>
#include <random>
#include "core/files.hpp"
#include "prove/storage.hpp"
#include "store/damage.hpp"

namespace tessera::prove {
namespace {

constexpr std::size_t segments_a_wave = 4;  // for each rank
constexpr double layout_seconds = 0.1;      // The root lays out a wave for at most this long.
constexpr std::size_t source_bytes_at_once = 1 << 20;

template <class T>
std::vector<T> numbers_from(const std::string& bytes) {
  std::vector<T> numbers(bytes.size() / sizeof(T));
  std::copy_n(bytes.data(), numbers.size() * sizeof(T), reinterpret_cast<char*>(numbers.data()));
  return numbers;
}

// Tessera 0.1.0 wrote each segment as a file with the tables of a paving.
constexpr store::Format first_segment_format{"paving segment", 1};

void add_first_segment(const store::Reader& segment, store::Writer& file, int bits) {
  for (const char* table : status_names) {
    kernels::Cells codes =
        read_cells(segment, table, 0, segment.shape(table).rows, segment.number("cell_bits"));
    append_cells(file, table, codes, bits);
  }
}

}  // namespace

void PavingJoin::Task::fields(Archive& a) {
  a.tuple(segment.file, segment.offset, segment.bytes, segment.tag, segment.run, segment.checksum,
          skip, runs);
}

// The draft goes by the checkpoint folder, which only one job has at a time.
PavingJoin::PavingJoin(Context& context, const std::filesystem::path& output, PavingHeader header,
                       Segments& segments, const JoinState& saved)
    : context_(context), header_(std::move(header)), cursor_(segments.cursor()) {
  Cluster& cluster = context.cluster();
  if (cluster.is_root()) {
    if (segments.folder().empty()) {
      target_.emplace(output);
    } else {
      target_.emplace(output,
                      Digest()
                          .add(std::filesystem::weakly_canonical(segments.folder()).string())
                          .hex()
                          .substr(0, 12));
    }
    state_.draft = Digest().add(target_->draft().string()).hex();
    std::error_code absent;
    const std::uintmax_t bytes = std::filesystem::file_size(target_->draft(), absent);
    if (saved.draft == state_.draft && !absent && bytes >= saved.bytes && !is_memory_file(output))
      state_ = saved;
    if (state_.segments > 0) target_->keep_draft();
  }
  must_save_ = !cluster.broadcast(state_.segments < saved.segments ? "lost" : "").empty();
}

// The other ranks know that they see the root's draft by a random mark, which the file replaces.
void PavingJoin::open() {
  Cluster& cluster = context_.cluster();
  std::string mark;
  if (cluster.is_root()) {
    file_.reset();
    own_draft_.emplace(target_->draft(), store::RawFile::Mode::update);
    if (state_.segments == 0) own_draft_->resize(0);
    if (cluster.size() > 1 && !is_memory_file(target_->draft())) {
      own_draft_->write(0, mark = std::to_string(std::random_device()()));
      own_draft_->sync();
    }
  }
  mark = cluster.broadcast(mark);
  const std::filesystem::path draft =
      cluster.broadcast(cluster.is_root() ? target_->draft().string() : "");
  std::error_code absent;
  std::array sees{
      !mark.empty() && std::filesystem::file_size(draft, absent) >= mark.size() && !absent &&
              store::RawFile(draft, store::RawFile::Mode::read).read(0, mark.size()) == mark
          ? 1
          : 0};
  cluster.all_reduce(host_view(sees), Reduction::min);
  copiers_ = sees[0] > 0 ? cluster.size() : 1;
  is_open_ = true;
  if (!cluster.is_root()) {
    if (copiers_ > 1) own_draft_.emplace(draft, store::RawFile::Mode::update);
    return;
  }
  file_ = std::make_unique<store::Writer>(*target_, paving_format);
  std::vector<StoredVariable> domain;
  for (const Variable& variable : header_.domain) domain.push_back({variable});
  file_->record("job", header_.job);
  file_->record("result", header_.result);
  file_->record("domain", domain);
  file_->record("problem", header_.source);
  file_->number("cell_bits", header_.cell_bits);
  for (const char* table : status_names) file_->add_table(table, domain.size(), header_.cell_bits);
  layout_cursor_ = cursor_;
  layout_ = Digest();
  laid_out_ = {state_.draft, 0, {}, 0};
  source_file_ = source_offset_ = 0;
}

bool PavingJoin::add_part_of_source() {
  if (!header_.source || source_file_ == header_.source->files.size()) return false;
  const ProblemSource::File& source = header_.source->files[source_file_];
  if (source_offset_ == 0) file_->add_table(source.table(), 1, store::Element::uint8);
  const std::string_view part =
      std::string_view(*source.bytes).substr(source_offset_, source_bytes_at_once);
  const std::vector<unsigned char> bytes(part.begin(), part.end());
  file_->append(source.table(), std::vector<std::uint64_t>(bytes.begin(), bytes.end()));
  source_offset_ += part.size();
  if (source_offset_ == source.bytes->size()) {
    ++source_file_;
    source_offset_ = 0;
  }
  return true;
}

std::optional<PavingJoin::Task> PavingJoin::lay_out(const Segment& segment) {
  if (!cursor_.is_in_log(segment)) {
    add_first_segment(store::Reader(cursor_.path_of(segment.file), first_segment_format), *file_,
                      header_.cell_bits);
    return std::nullopt;
  }
  const SegmentTag tag = SegmentTag::of(segment);
  const char* table = status_names.at(tag.status);
  if (tag.chunks == 0) {
    auto codes = numbers_from<std::uint64_t>(cursor_.read(segment));
    store::expect(codes.size() % header_.domain.size() == 0);
    append_cells(*file_, table, codes, header_.cell_bits);
    return std::nullopt;
  }
  Task task{segment, tag.chunks * sizeof(std::uint32_t), {}};
  std::uint64_t bytes = task.skip;
  for (const std::uint32_t size : numbers_from<std::uint32_t>(cursor_.peek(segment, task.skip))) {
    const std::uint64_t offset = file_->reserve_chunk(table, size);
    if (task.runs.empty() || task.runs.back()[0] + task.runs.back()[1] != offset)
      task.runs.push_back({offset, 0});
    task.runs.back()[1] += size;
    bytes += size;
    laid_out_.bytes = std::max(laid_out_.bytes, offset + size);
  }
  store::expect(bytes == segment.bytes);
  for (const auto& run : task.runs) layout_.add<std::uint64_t>(run);
  layout_.add<std::uint64_t>(std::array{segment.checksum});
  return task;
}

PavingJoin::Wave PavingJoin::lay_out_wave() {
  Wave wave;
  for (const Stopwatch time;
       time.seconds() < layout_seconds && wave.tasks.size() < segments_a_wave * copiers_;) {
    if (add_part_of_source()) continue;
    const std::optional<Segment> segment = layout_cursor_->next();
    if (!segment) return {std::move(wave.tasks), true, laid_out_.segments < state_.segments};
    std::optional<Task> task = lay_out(*segment);
    laid_out_.layout = layout_.hex();
    if (++laid_out_.segments > state_.segments) {
      if (task) wave.tasks.push_back(std::move(*task));
    } else if (laid_out_.segments == state_.segments && laid_out_.layout != state_.layout) {
      return {{}, false, true};  // Another version of HDF5 lays it out otherwise.
    }
  }
  return wave;
}

PavingJoin::Next PavingJoin::next_wave() {
  Cluster& cluster = context_.cluster();
  if (std::exchange(must_save_, false)) return Next::save;
  if (!is_open_) open();
  Wave wave;
  if (cluster.is_root()) store::check_intact(cursor_.folder(), [&] { wave = lay_out_wave(); });
  if (cluster.size() > 1)
    wave = Document::parse(cluster.broadcast(Document::of(wave).dump())).as<Wave>();
  if (wave.restarts) {
    state_ = laid_out_ = {state_.draft, 0, {}, 0};
    is_open_ = false;
    return Next::save;
  }
  for (std::size_t k = cluster.rank(); cluster.rank() < copiers_ && k < wave.tasks.size();
       k += copiers_)
    copy(wave.tasks[k]);
  if (wave.is_last && own_draft_) own_draft_->sync();
  cluster.barrier();
  if (laid_out_.segments > state_.segments) state_ = laid_out_;
  if (!wave.is_last) return Next::go_on;
  if (cluster.is_root()) {
    file_->commit();
    target_->commit();
  }
  own_draft_.reset();
  state_ = {};
  return Next::done;
}

void PavingJoin::copy(const Task& task) {
  const std::string bytes = cursor_.read(task.segment);
  std::string_view rest = std::string_view(bytes).substr(task.skip);
  for (const auto& [offset, length] : task.runs) {
    own_draft_->write(offset, rest.substr(0, length));
    rest.remove_prefix(length);
  }
}

void PavingJoin::sync() {
  if (own_draft_) own_draft_->sync();
  if (state_.segments > 0) target_->keep_draft();
}

void write_bounds(Context& context, const std::string& path, PavingHeader header,
                  Segments& segments) {
  if (path.empty()) return;
  segments.gather();
  PavingJoin join(context, path, std::move(header), segments, {});
  while (join.next_wave() != PavingJoin::Next::done) {
  }
}

}  // namespace tessera::prove
