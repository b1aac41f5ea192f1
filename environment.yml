# The compiler and the libraries from conda-forge, for machines where you are not root.
name: cellarbor
channels:
  - conda-forge
  - nodefaults
dependencies:
  # CUDA 12 takes no later compiler until 12.8.
  - gcc =13
  - gxx =13
  - conda-gcc-specs
  - binutils
  - cmake >=3.24
  - ninja
  - pkg-config
  - openmpi
  - hdf5=*=mpi_openmpi*
  - openblas=*=openmp*
  - scalapack
  - igraph
  - glib
  - jansson
  - libdeflate
  - liblzf
  - zstd
  - blosc
  - zlib
