// The other files that reading a table's file leads to.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tessera::store {

struct OpenFile;

// HDF5 reads what a dataset's other files lack as zeros. This says what they lack, if anything, in
// words that follow the dataset's name.
std::string missing_rows(const OpenFile& file, std::int64_t data);

// The files that hold parts of the table at `path`: a folder's, an IDX file's labels, or those that
// HDF5's `X` and `y` reach by external links, virtual datasets and external storage. What is
// missing or damaged is left for the reader to report.
std::vector<std::string> linked_files(const std::filesystem::path& path);
// The same for everything in the file, whether a table needs it or not.
std::vector<std::string> all_linked_files(const std::filesystem::path& path);

// The file of labels that lies beside IDX images under the usual name; empty if there is none.
std::string idx_labels_beside(const std::filesystem::path& images);

// Whether it is a job's or a study's, which changes as that runs, and not a table's parts.
bool is_jobs_folder(const std::filesystem::path& folder);

}  // namespace tessera::store
