# Chooses the GPUs to build for: this machine's, or without one, sm_80 and newer.
execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                OUTPUT_VARIABLE cards ERROR_QUIET TIMEOUT 30)
execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-arch OUTPUT_VARIABLE known ERROR_QUIET)
string(REGEX MATCHALL "[0-9]+\\.[0-9]" cards "${cards}")
list(TRANSFORM cards REPLACE "\\." "")
list(REMOVE_DUPLICATES cards)

set(usual 80-real 90) # the driver compiles the last one's PTX for any newer card
set(chosen)
foreach(card IN LISTS cards)
  if(card GREATER_EQUAL 80 AND known MATCHES "compute_${card}\n")
    list(APPEND chosen ${card})
  elseif(card GREATER_EQUAL 80)
    set(chosen ${usual})
    break()
  endif()
endforeach()
if(NOT chosen)
  set(chosen ${usual})
endif()
set(CMAKE_CUDA_ARCHITECTURES ${chosen} CACHE STRING "GPUs to build for: sm_80 or newer")
