pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC cellarbor_library PkgConfig::cmocka)

# unit/ checks modules; ops/ checks operations on every back end, against naive code in double.
file(GLOB test_sources CONFIGURE_DEPENDS unit/*.c ops/*.c)
foreach(source IN LISTS test_sources)
  string(REGEX REPLACE ".*/([^/]*)/([^/]*)\\.c$" "\\1_\\2" name ${source})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# Open MPI's launcher, let loose on a machine of few cores.
set(mpirun ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe --bind-to none
  --mca mpi_yield_when_idle 1)
foreach(subject comm checkpoint)
  set(name ranks_${subject})
  add_executable(${name} ranks/${subject}.c)
  target_link_libraries(${name} PRIVATE test_support)
  foreach(ranks 2 3 4)
    add_test(NAME ${name}_${ranks} COMMAND ${mpirun} -np ${ranks} $<TARGET_FILE:${name}>)
    set_tests_properties(${name}_${ranks} PROPERTIES ENVIRONMENT OMP_NUM_THREADS=1 TIMEOUT 300)
  endforeach()
endforeach()

# python/ checks the program, and through this library its insides, against other tools.
file(GLOB probe_sources CONFIGURE_DEPENDS probe/*.c)
add_library(probe MODULE ${probe_sources})
target_include_directories(probe PRIVATE .)
target_link_libraries(probe PRIVATE cellarbor_library)

set(CELLARBOR_PYTHON ${PROJECT_BINARY_DIR}/venv/bin/python CACHE FILEPATH "Python for the tests")
add_test(NAME python COMMAND ${CELLARBOR_PYTHON} -m pytest -q -n auto --maxprocesses 8 --dist loadfile
  ${CMAKE_CURRENT_SOURCE_DIR}/python)
set_tests_properties(python PROPERTIES ENVIRONMENT CELLARBOR_BUILD=${PROJECT_BINARY_DIR})

# The program with other weights for the tree, which `tools/validate trees --left-out` writes to
# refitted/ in the build folder. Its own pair_model.c takes the place of the library's.
get_target_property(refitted_sources cellarbor SOURCES)
list(APPEND refitted_sources src/align/pair_model.c)
list(TRANSFORM refitted_sources PREPEND ${PROJECT_SOURCE_DIR}/)
add_executable(cellarbor_refitted EXCLUDE_FROM_ALL ${refitted_sources})
target_include_directories(cellarbor_refitted BEFORE PRIVATE ${PROJECT_BINARY_DIR}/refitted)
target_link_libraries(cellarbor_refitted PRIVATE cellarbor_library)

# The library with faults put in by the linker, for tests/python/fault_check.py.
add_executable(faulty faults/faulty.c)
target_link_libraries(faulty PRIVATE cellarbor_library)
foreach(name malloc calloc realloc posix_memalign aligned_alloc vasprintf
    libdeflate_alloc_decompressor rename g_unlink fsync stat ca_checkpoint_pass
    ca_checkpoint_pause ca_checkpoint_mark)
  target_link_options(faulty PRIVATE LINKER:--wrap=${name})
endforeach()

# tests/fuzz/run links each of these with libFuzzer. Other builds only compile them.
option(CELLARBOR_FUZZ "Link the fuzzers, which needs clang" OFF)
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/fuzz_*.c)
add_library(fuzz_support OBJECT fuzz/support.c)
target_link_libraries(fuzz_support PUBLIC cellarbor_library)
foreach(source IN LISTS fuzzers)
  get_filename_component(name ${source} NAME_WE)
  if(CELLARBOR_FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${source})
  endif()
  target_link_libraries(${name} PRIVATE fuzz_support)
endforeach()

# What tools/gpu-check runs.
file(GLOB roofline_sources CONFIGURE_DEPENDS gpu/*.c)
add_executable(roofline ${roofline_sources})
target_link_libraries(roofline PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,cellarbor_library>")
file(GLOB suites CONFIGURE_DEPENDS ops/*.c)
list(TRANSFORM suites REPLACE ".*/([^/]*)\\.c$" "ops_\\1" OUTPUT_VARIABLE suite_programs)
add_custom_target(gpu_check)
add_dependencies(gpu_check cellarbor roofline ${suite_programs})

if(CELLARBOR_CUDA)
  add_executable(gpu_libraries gpu/libraries.cpp)
  target_include_directories(gpu_libraries PRIVATE ../cuda)
  target_link_libraries(gpu_libraries PRIVATE cellarbor_library)
  add_test(NAME gpu_libraries COMMAND gpu_libraries)
endif()

option(CELLARBOR_EMULATION "Test the CUDA back end on an emulated GPU" ON)
if(CELLARBOR_EMULATION)
  add_subdirectory(emulation)
endif()

if(CELLARBOR_SANITIZE)
  # A test for each file of python/, so that tools/sanitize can choose and run them side by side.
  set_tests_properties(python PROPERTIES DISABLED ON)
  file(GLOB modules CONFIGURE_DEPENDS python/test_*.py)
  foreach(module IN LISTS modules)
    string(REGEX REPLACE ".*/test_(.*)\\.py$" "python_\\1" name ${module})
    add_test(NAME ${name} COMMAND ${CELLARBOR_PYTHON} -m pytest -q ${module})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT CELLARBOR_BUILD=${PROJECT_BINARY_DIR})
  endforeach()
  # A finding must not pass for the program's own status 1.
  get_directory_property(tests TESTS)
  set_property(TEST ${tests} APPEND PROPERTY ENVIRONMENT
    ASAN_OPTIONS=exitcode=86:allocator_may_return_null=1 UBSAN_OPTIONS=exitcode=86:print_stacktrace=1)
  # Open MPI and Python leak. The harness looks for leaks again where the program runs alone.
  list(FILTER tests INCLUDE REGEX "^ranks|^python")
  set_property(TEST ${tests} APPEND PROPERTY ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)
  # Python loads the probe, and packages that throw C++ exceptions, too late for ASan.
  foreach(name asan stdc++)
    execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=lib${name}.so
      OUTPUT_VARIABLE library OUTPUT_STRIP_TRAILING_WHITESPACE)
    string(APPEND preloads "${library}:")
  endforeach()
  list(FILTER tests INCLUDE REGEX "^python")
  set_property(TEST ${tests} APPEND PROPERTY ENVIRONMENT LD_PRELOAD=${preloads})
endif()
