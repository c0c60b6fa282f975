// Mpi for the mpi.h that this file is compiled with. The library is not linked: its functions, and
// Open MPI's predefined handles, are looked up once it has been loaded.
#include "mpi/binding.hpp"

#include <fmt/core.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/error.hpp"
#include "core/text.hpp"
#include "mpi/loader.hpp"

#define TESSERA_SYMBOL(type, name)                                      \
  [] {                                                                  \
    static const auto found = reinterpret_cast<type>(mpi_symbol(name)); \
    return found;                                                       \
  }()
#define TESSERA_FIND(function) TESSERA_SYMBOL(decltype(&(function)), #function)
#define TESSERA_MPI(function, ...) check(TESSERA_FIND(function)(__VA_ARGS__), #function)
#if defined(OPEN_MPI)
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) TESSERA_SYMBOL(type, #global)
#endif

namespace tessera {
namespace {

void check(int status, const char* function) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  TESSERA_FIND(MPI_Error_string)(status, text.data(), &length);
  throw Error(fmt::format("MPI failed in {}: {}", function, text.data()));
}

// A handle is a pointer in some libraries, and an int in others.
template <class To, class From>
To handle_cast(From from) {
  if constexpr (std::is_pointer_v<To> || std::is_pointer_v<From>) {
    return reinterpret_cast<To>(from);  // NOLINT(performance-no-int-to-ptr)
  } else {
    return static_cast<To>(from);
  }
}

MPI_Comm native(Mpi::Comm ranks) {
  return handle_cast<MPI_Comm>(static_cast<std::uintptr_t>(ranks));
}
Mpi::Comm wrapped(MPI_Comm ranks) { return Mpi::Comm{handle_cast<std::uintptr_t>(ranks)}; }

// Calls a non-blocking function, whose last argument is its request.
#define TESSERA_START(function, ...)                      \
  [&] {                                                   \
    MPI_Request request{};                                \
    TESSERA_MPI(function, __VA_ARGS__, &request);         \
    return Request{handle_cast<std::uintptr_t>(request)}; \
  }()

int count_of(const Array& values) { return static_cast<int>(values.size()); }
int source_of(int from) { return from == Mpi::any_source ? MPI_ANY_SOURCE : from; }

MPI_Datatype type_of(const Array& values) {
  static const std::array<MPI_Datatype, 7> types{
      MPI_UINT8_T, MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T, MPI_UINT64_T, MPI_FLOAT, MPI_DOUBLE};
  return types.at(static_cast<std::size_t>(values.element));
}

template <MPI_User_function* function>
MPI_Op operation() {
  static const MPI_Op made = [] {  // NOLINT(misc-misplaced-const)
    MPI_Op commutative{};
    TESSERA_MPI(MPI_Op_create, function, 1, &commutative);
    return commutative;
  }();
  return made;
}

template <class T, Reduction how>
// NOLINTNEXTLINE(readability-non-const-parameter): MPI gives the signature.
void keep_extremes(void* offered, void* kept, int* count, MPI_Datatype* /*type*/) {
  const T* from = static_cast<const T*>(offered);
  T* to = static_cast<T*>(kept);
  std::transform(from, from + *count, to, to,
                 [](T a, T b) { return how == Reduction::min ? std::min(a, b) : std::max(a, b); });
}

template <class T>
MPI_Op extreme_of(Reduction how) {
  return how == Reduction::min ? operation<keep_extremes<T, Reduction::min>>()
                               : operation<keep_extremes<T, Reduction::max>>();
}

// In MPICH 4.0, MPI_MIN and MPI_MAX take unsigned values for signed ones.
MPI_Op operation_of(const Array& values, Reduction how) {
  if (how == Reduction::sum) return MPI_SUM;
  if (how == Reduction::bit_or) return MPI_BOR;
  switch (values.element) {
    case Array::Element::byte: return extreme_of<std::uint8_t>(how);
    case Array::Element::uint32: return extreme_of<std::uint32_t>(how);
    case Array::Element::uint64: return extreme_of<std::uint64_t>(how);
    default: return how == Reduction::min ? MPI_MIN : MPI_MAX;
  }
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI gives the signature.
void keep_higher_bids(void* offered, void* kept, int* count, MPI_Datatype* type) {
  int size = 0;
  TESSERA_FIND(MPI_Type_size)(*type, &size);
  for (std::ptrdiff_t at = 0; at < std::ptrdiff_t{*count} * size; at += size) {
    const char* from = static_cast<const char*>(offered) + at;
    char* to = static_cast<char*>(kept) + at;
    Mpi::Bid other{}, own{};
    std::memcpy(&other, from, sizeof other);
    std::memcpy(&own, to, sizeof own);
    if (other.score > own.score || (other.score == own.score && other.rank < own.rank))
      std::memcpy(to, from, size);
  }
}

class Binding final : public Mpi {
 public:
  [[nodiscard]] Family family() const override {
#if defined(OPEN_MPI)
    return {"Open MPI", "ompi_mpi_comm_world", {"libmpi.so.40"}, TESSERA_MPI_LIBRARY, true};
#elif defined(MPICH)
    return {"MPICH", "MPIR_Dup_fn", {"libmpi.so.12", "libmpich.so.12"}, TESSERA_MPI_LIBRARY, false};
#else
    return {"the MPI that it was built with", "MPI_Init", {}, TESSERA_MPI_LIBRARY, false};
#endif
  }

  [[nodiscard]] std::string version() const override {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    TESSERA_MPI(MPI_Get_library_version, text.data(), &length);
    const std::string line = tessera::split(tessera::split(text.data(), '\n').front(), ',').front();
    std::vector<std::string> words = tessera::split(replaced(line, "\t", " "), ' ');
    std::erase(words, "");
    return join(words, " ");
  }

  [[nodiscard]] bool needs_pmix() const override {
    int provided = 0, index = 0;
    if (!family().prefers_pmix ||
        TESSERA_FIND(MPI_T_init_thread)(MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS)
      return false;
    const auto clients = {"pmix_s1_priority", "pmix_s2_priority", "pmix_cray_priority"};
    return std::ranges::none_of(clients, [&](const char* name) {
      return TESSERA_FIND(MPI_T_cvar_get_index)(name, &index) == MPI_SUCCESS;
    });
  }

  [[nodiscard]] bool is_running() const override {
    int has_started = 0, has_ended = 0;
    TESSERA_MPI(MPI_Initialized, &has_started);
    TESSERA_MPI(MPI_Finalized, &has_ended);
    return has_started != 0 && has_ended == 0;
  }

  [[nodiscard]] Comm initialize() const override {
    int provided = 0;
    TESSERA_MPI(MPI_Init_thread, nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    return wrapped(MPI_COMM_WORLD);
  }

  void finalize() const override { TESSERA_FIND(MPI_Finalize)(); }
  void abort(Comm ranks, int status) const override {
    TESSERA_FIND(MPI_Abort)(native(ranks), status);
  }

  [[nodiscard]] std::optional<Comm> from_fortran(int handle) const override {
#if defined(MPICH)  // Its handles are the same in both languages.
    const MPI_Comm ranks = handle;
#else
    MPI_Comm ranks = TESSERA_FIND(MPI_Comm_f2c)(handle);
#endif
    if (ranks == MPI_Comm{} || ranks == MPI_COMM_NULL) return std::nullopt;
    int is_between = 0;
    TESSERA_MPI(MPI_Comm_test_inter, ranks, &is_between);
    return is_between == 0 ? std::optional(wrapped(ranks)) : std::nullopt;
  }

  [[nodiscard]] Comm duplicate(Comm ranks) const override {
    MPI_Comm copy{};
    TESSERA_MPI(MPI_Comm_dup, native(ranks), &copy);
    TESSERA_MPI(MPI_Comm_set_errhandler, copy, MPI_ERRORS_RETURN);
    return wrapped(copy);
  }

  [[nodiscard]] Comm split(Comm ranks, int colour) const override {
    MPI_Comm part{};
    TESSERA_MPI(MPI_Comm_split, native(ranks), colour, rank(ranks), &part);
    return wrapped(part);
  }

  void free(Comm ranks) const override {
    MPI_Comm handle = native(ranks);
    TESSERA_MPI(MPI_Comm_free, &handle);
  }

  [[nodiscard]] int rank(Comm ranks) const override {
    int own = 0;
    TESSERA_MPI(MPI_Comm_rank, native(ranks), &own);
    return own;
  }

  [[nodiscard]] int size(Comm ranks) const override {
    int count = 0;
    TESSERA_MPI(MPI_Comm_size, native(ranks), &count);
    return count;
  }

  [[nodiscard]] bool test(Request& request) const override {
    if (!request.handle) return true;
    auto handle = handle_cast<MPI_Request>(*request.handle);
    int is_done = 0;
    TESSERA_MPI(MPI_Test, &handle, &is_done, MPI_STATUS_IGNORE);
    if (is_done != 0) request.handle.reset();
    return is_done != 0;
  }

  void wait(Request request) const override {
    if (!request.handle) return;
    auto handle = handle_cast<MPI_Request>(*request.handle);
    TESSERA_MPI(MPI_Wait, &handle, MPI_STATUS_IGNORE);
  }

  void cancel(Request request) const override {
    if (!request.handle) return;
    auto handle = handle_cast<MPI_Request>(*request.handle);
    TESSERA_MPI(MPI_Cancel, &handle);
    wait(request);
  }

  [[nodiscard]] Request send(Array values, int to, int tag, Comm ranks) const override {
    return TESSERA_START(MPI_Isend, values.bytes.data, count_of(values), type_of(values), to, tag,
                         native(ranks));
  }

  [[nodiscard]] Request receive(Array values, int from, int tag, Comm ranks) const override {
    return TESSERA_START(MPI_Irecv, values.bytes.data, count_of(values), type_of(values),
                         source_of(from), tag, native(ranks));
  }

  [[nodiscard]] std::optional<Envelope> probe(int from, int tag, Comm ranks) const override {
    int is_found = 0;
    MPI_Status status{};
    TESSERA_MPI(MPI_Iprobe, source_of(from), tag, native(ranks), &is_found, &status);
    if (is_found == 0) return std::nullopt;
    MPI_Count bytes = 0;
    TESSERA_MPI(MPI_Get_elements_x, &status, MPI_BYTE, &bytes);
    return Envelope{status.MPI_SOURCE, static_cast<std::size_t>(bytes)};
  }

  [[nodiscard]] Request barrier(Comm ranks) const override {
    return TESSERA_START(MPI_Ibarrier, native(ranks));
  }

  [[nodiscard]] Request broadcast(Array values, int root, Comm ranks) const override {
    return TESSERA_START(MPI_Ibcast, values.bytes.data, count_of(values), type_of(values), root,
                         native(ranks));
  }

  [[nodiscard]] Request all_reduce(Array values, Reduction how, Comm ranks) const override {
    return TESSERA_START(MPI_Iallreduce, MPI_IN_PLACE, values.bytes.data, count_of(values),
                         type_of(values), operation_of(values, how), native(ranks));
  }

  [[nodiscard]] Request reduce(Array values, Reduction how, int root, Comm ranks) const override {
    const bool is_root = rank(ranks) == root;
    void* data = values.bytes.data;
    return TESSERA_START(MPI_Ireduce, is_root ? MPI_IN_PLACE : data, is_root ? data : nullptr,
                         count_of(values), type_of(values), operation_of(values, how), root,
                         native(ranks));
  }

  void reduce_local(const void* others, Array values, Reduction how) const override {
    TESSERA_MPI(MPI_Reduce_local, others, values.bytes.data, count_of(values), type_of(values),
                operation_of(values, how));
  }

  [[nodiscard]] Request all_gather(Array values, std::span<const int> counts,
                                   std::span<const int> starts, Comm ranks) const override {
    return TESSERA_START(MPI_Iallgatherv, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, values.bytes.data,
                         counts.data(), starts.data(), type_of(values), native(ranks));
  }

  [[nodiscard]] Request all_to_all(Array blocks, void* arrivals, Comm ranks) const override {
    const int count = count_of(blocks) / size(ranks);
    return TESSERA_START(MPI_Ialltoall, blocks.bytes.data, count, type_of(blocks), arrivals, count,
                         type_of(blocks), native(ranks));
  }

  void keep_highest_bids(std::span<char> records, std::size_t width, Comm ranks,
                         const std::function<void(Request)>& wait_for) const override {
    MPI_Datatype type{};
    TESSERA_MPI(MPI_Type_contiguous, static_cast<int>(width), MPI_BYTE, &type);
    TESSERA_MPI(MPI_Type_commit, &type);
    wait_for(TESSERA_START(MPI_Iallreduce, MPI_IN_PLACE, records.data(),
                           static_cast<int>(records.size() / width), type,
                           operation<keep_higher_bids>(), native(ranks)));
    TESSERA_MPI(MPI_Type_free, &type);
  }
};

}  // namespace

const Mpi& TESSERA_BINDING() {
  static const Binding binding;
  return binding;
}

}  // namespace tessera
