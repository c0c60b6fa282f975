#include "prove/storage.hpp"

#include <thread>

namespace tessera::prove {

constexpr store::Format segment_format{"paving segment", 1};
constexpr std::size_t codes_per_segment = std::size_t{1} << 25;

int PavingStorage::affordable_depth(const Tally& round) {
  const Counts boxes = round.leaves_if_cut_off();
  return static_cast<int>(std::ranges::upper_bound(boxes, default_stored_boxes) - boxes.begin()) -
         1;
}

int PavingStorage::depth_to_store(const Tally& round) const {
  return settings_.store.kind == StoreChoice::Kind::to_depth
             ? std::min(settings_.store.depth, round.depth())
             : affordable_depth(round);
}

void PavingStorage::begin_pass(const State& state) {
  segment_.reset();
  takes_boxes_ = state.keeps_boxes && state.phase != State::Phase::write;
  if (takes_boxes_) cell_bits_ = settings_.cell_bits(state.depth);
}

void PavingStorage::add_tables(store::Writer& file) const {
  file.number("cell_bits", cell_bits_);
  for (const char* table : status_names) file.add_table(table, domain_.size(), cell_bits_);
}

void PavingStorage::append(const kernels::Leaves& leaves) {
  if (!takes_boxes_) return;
  const int threads = context_.device().threads;
  for (int status = 0; status < kernels::leaf_statuses; ++status) {
    if (leaves.at(status).empty()) continue;
    if (!segment_) {
      segment_path_ = segments_.next_path();
      segment_codes_ = 0;
      segment_ = std::make_unique<store::Writer>(segment_path_, segment_format, threads);
      add_tables(*segment_);
    }
    segment_codes_ += leaves.at(status).size();
    append_cells(*segment_, status_names.at(status), leaves.at(status), cell_bits_, threads);
  }
  if (segment_codes_ >= codes_per_segment) seal();
}

void PavingStorage::seal() {
  if (!segment_) return;
  segment_->commit();
  segment_.reset();
  segments_.seal(segment_path_);
}

// The file is opened only after the checkpoint that follows, as it may fill the disk.
void PavingStorage::begin_file(Document record, Document result, int depth) {
  for (const SealedFile& sealed : segments_.gather())
    unjoined_.push_back(segments_.path_of(sealed));
  record_ = std::move(record);
  result_ = std::move(result);
  cell_bits_ = settings_.cell_bits(depth);
  is_writing_ = context_.cluster().is_root();
}

void PavingStorage::open_file() {
  auto file = std::make_unique<store::Writer>(settings_.output, paving_format);
  std::vector<StoredVariable> domain;
  for (const Variable& variable : domain_) domain.push_back({variable});
  file->record("job", record_);
  file->record("result", result_);
  file->record("domain", domain);
  add_tables(*file);
  file_ = std::move(file);
}

void PavingStorage::write_some() {
  if (!is_writing_) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  } else if (!file_) {
    open_file();
  } else if (!unjoined_.empty()) {
    const store::Reader segment(unjoined_.back(), segment_format);
    for (const char* table : status_names) file_->merge(table, segment);
    unjoined_.pop_back();
  } else {
    file_->commit();
    is_writing_ = false;
  }
}

}  // namespace tessera::prove
