// The only code that uses Apache Arrow's library. A file is opened anew for each read, so that
// threads share nothing, and a folder of many parts holds no descriptors.
#include <arrow/c/bridge.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>

#include <stdexcept>

#include "datasets/formats/arrow_file.hpp"

namespace tessera::datasets {
namespace {

void check(const arrow::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <class T>
T checked(arrow::Result<T>&& result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

void export_batches(const arrow::RecordBatchVector& batches,
                    const std::shared_ptr<arrow::Schema>& schema, ArrowArrayStream* to) {
  check(
      arrow::ExportRecordBatchReader(checked(arrow::RecordBatchReader::Make(batches, schema)), to));
}

class FileWithSchema : public ArrowFile {
 public:
  void export_schema(ArrowSchema* to) const final { check(arrow::ExportSchema(*schema_, to)); }
  [[nodiscard]] std::string metadata(const std::string& key) const final {
    return schema_->HasMetadata() ? schema_->metadata()->Get(key).ValueOr("") : "";
  }

 protected:
  std::shared_ptr<arrow::Schema> schema_;
};

class ParquetFile final : public FileWithSchema {
 public:
  explicit ParquetFile(std::string path) : path_(std::move(path)) {
    const auto reader = open();
    metadata_ = reader->parquet_reader()->metadata();
    check(reader->GetSchema(&schema_));
  }

  [[nodiscard]] std::vector<std::uint64_t> group_rows() const override {
    std::vector<std::uint64_t> rows(metadata_->num_row_groups());
    for (int i = 0; i < std::ssize(rows); ++i) rows[i] = metadata_->RowGroup(i)->num_rows();
    return rows;
  }

  void export_columns(int group, const std::vector<int>& columns,
                      ArrowArrayStream* to) const override {
    const auto reader = open();
    arrow::FieldVector fields;
    arrow::ChunkedArrayVector arrays;
    for (const int column : columns) {
      check(reader->RowGroup(group)->Column(column)->Read(&arrays.emplace_back()));
      fields.push_back(arrow::field(schema_->field(column)->name(), arrays.back()->type()));
    }
    const auto table = arrow::Table::Make(arrow::schema(fields), arrays);
    check(table->Validate());
    export_batches(checked(arrow::TableBatchReader(table).ToRecordBatches()), table->schema(), to);
  }

 private:
  [[nodiscard]] std::unique_ptr<parquet::arrow::FileReader> open() const {
    parquet::ReaderProperties properties;
    properties.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties in_arrow;
    in_arrow.set_pre_buffer(false);
    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(checked(arrow::io::ReadableFile::Open(path_)), properties, metadata_));
    return checked(builder.properties(in_arrow)->Build());
  }

  std::string path_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
};

class FeatherFile final : public FileWithSchema {
 public:
  explicit FeatherFile(std::string path) : path_(std::move(path)) { schema_ = open({})->schema(); }

  [[nodiscard]] std::vector<std::uint64_t> group_rows() const override {
    const auto reader = open({0});
    std::vector<std::uint64_t> rows(reader->num_record_batches());
    for (int i = 0; i < std::ssize(rows); ++i)
      rows[i] = checked(reader->ReadRecordBatch(i))->num_rows();
    return rows;
  }

  // Arrow takes the offsets in a file on trust, unless it is asked to check them.
  void export_columns(int group, const std::vector<int>& columns,
                      ArrowArrayStream* to) const override {
    const auto batch = checked(open(columns)->ReadRecordBatch(group));
    check(batch->ValidateFull());
    export_batches({batch}, batch->schema(), to);
  }

 private:
  [[nodiscard]] std::shared_ptr<arrow::ipc::RecordBatchFileReader> open(
      const std::vector<int>& columns) const {
    auto options = arrow::ipc::IpcReadOptions::Defaults();
    options.included_fields = columns;
    options.use_threads = false;
    return checked(arrow::ipc::RecordBatchFileReader::Open(
        checked(arrow::io::ReadableFile::Open(path_)), options));
  }

  std::string path_;
};

}  // namespace

extern "C" [[gnu::visibility("default")]] ArrowFile* tessera_open_arrow(const std::string& path,
                                                                        bool is_parquet) {
  if (is_parquet) return new ParquetFile(path);
  return new FeatherFile(path);
}

}  // namespace tessera::datasets
