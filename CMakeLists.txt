cmake_minimum_required(VERSION 3.24)
project(cellarbor VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "Aligns the cell-type labels of single-cell studies, and labels new cells")

option(CELLARBOR_WERROR "Treat compiler warnings as errors" OFF)
option(CELLARBOR_TESTS "Build the tests" OFF)
option(CELLARBOR_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(MPI REQUIRED COMPONENTS C)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(PkgConfig REQUIRED)
pkg_check_modules(glib REQUIRED IMPORTED_TARGET glib-2.0>=2.68)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET
  openblas igraph>=0.10 jansson libdeflate liblzf libzstd blosc zlib)
# CMake's own search runs h5pcc, which fails in a folder with a space in its path.
pkg_search_module(hdf5 REQUIRED IMPORTED_TARGET hdf5-openmpi>=1.10.7 hdf5>=1.10.7)
find_file(hdf5_settings H5pubconf.h HINTS ${hdf5_INCLUDE_DIRS} REQUIRED NO_CACHE)
file(STRINGS ${hdf5_settings} hdf5_is_parallel REGEX "^#define H5_HAVE_PARALLEL")
if(NOT hdf5_is_parallel)
  message(FATAL_ERROR "${hdf5_settings} is of a serial HDF5. Install a parallel one, such as "
    "libhdf5-openmpi-dev, or put it first in PKG_CONFIG_PATH; then empty the build folder")
endif()
# ScaLAPACK's CMake package is broken on Debian, and its pkg-config file on conda-forge.
find_library(scalapack_library NAMES scalapack-openmpi scalapack NAMES_PER_DIR
  HINTS ${libraries_openblas_LIBDIR} REQUIRED)
# Debian builds LAPACKE apart from OpenBLAS; elsewhere it is inside.
find_library(lapacke_library NAMES lapacke openblas HINTS ${libraries_openblas_LIBDIR} REQUIRED)

add_library(cellarbor_settings INTERFACE)
target_include_directories(cellarbor_settings INTERFACE src)
target_compile_definitions(cellarbor_settings INTERFACE
  _GNU_SOURCE CA_VERSION="${PROJECT_VERSION}")
# Without the three -f options, loops over floats are neither vectorized nor fused.
target_compile_options(cellarbor_settings INTERFACE "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;\
-Wpedantic;-Wshadow;-Wconversion;-Wno-sign-conversion;-Wvla;-Wformat=2;-Wmissing-prototypes;\
-fno-math-errno;-fno-trapping-math;-ffp-contract=fast;$<$<BOOL:${CELLARBOR_WERROR}>:-Werror>>")
target_link_libraries(cellarbor_settings INTERFACE PkgConfig::glib)

if(CELLARBOR_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(cellarbor_settings INTERFACE
    "$<$<COMPILE_LANGUAGE:C>:${sanitizers};-O1;-g1;-fno-omit-frame-pointer>")
  target_link_options(cellarbor_settings INTERFACE ${sanitizers})
endif()

add_library(cellarbor_dependencies INTERFACE)
target_link_libraries(cellarbor_dependencies INTERFACE cellarbor_settings PkgConfig::libraries
  ${lapacke_library} ${scalapack_library} MPI::MPI_C PkgConfig::hdf5 OpenMP::OpenMP_C m)
# Later releases of HDF5 give some functions more arguments.
target_compile_definitions(cellarbor_dependencies INTERFACE H5_USE_110_API)

# The CPU's operations, once for each instruction set.
set(instruction_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND instruction_sets avx2 avx512)
endif()
set(avx2_flags -mavx2 -mfma -mtune=haswell)
set(avx512_flags -mavx2 -mfma -mavx512f -mavx512vl -mavx512bw -mavx512dq -mtune=icelake-server
  -mprefer-vector-width=512)
file(GLOB operation_sources CONFIGURE_DEPENDS src/cpu/ops/*.c)
foreach(set IN LISTS instruction_sets)
  add_library(cellarbor_${set} OBJECT ${operation_sources})
  target_compile_definitions(cellarbor_${set} PRIVATE CA_SET=${set})
  target_compile_options(cellarbor_${set} PRIVATE ${${set}_flags})
  target_link_libraries(cellarbor_${set} PRIVATE cellarbor_dependencies)
  list(APPEND objects $<TARGET_OBJECTS:cellarbor_${set}>)
endforeach()

include(cmake/presets.cmake)
include(cmake/page.cmake)
file(GLOB sources CONFIGURE_DEPENDS src/*/*.c src/commands/*/*.c src/methods/*/*.c mpi/*.c)
list(FILTER sources EXCLUDE REGEX "/src/cli/[^/]*$")
add_library(cellarbor_objects OBJECT ${sources} ${presets_source} ${page_source})
target_link_libraries(cellarbor_objects PRIVATE cellarbor_dependencies)
list(APPEND objects $<TARGET_OBJECTS:cellarbor_objects>)

include(cmake/cuda.cmake)
add_library(cellarbor_library STATIC ${objects} $<TARGET_OBJECTS:cellarbor_gpu>)
set_target_properties(cellarbor_library PROPERTIES OUTPUT_NAME cellarbor)
target_link_libraries(cellarbor_library PUBLIC cellarbor_dependencies ${gpu_libraries})

add_executable(cellarbor src/cli/main.c src/cli/help.c src/cli/restart.c src/cli/signals.c)
target_link_libraries(cellarbor PRIVATE cellarbor_library)

include(cmake/install.cmake)

if(CELLARBOR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
