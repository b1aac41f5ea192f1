/* The members' operations that have files of their own. */
#ifndef CA_CPU_OPS_MEMBERS_H
#define CA_CPU_OPS_MEMBERS_H

#include "cpu/ops/simd.h"
#include "device/members.h"

__typeof__(ca_members_solve) CA_ISA(ca_cpu_members_solve);
__typeof__(ca_members_score) CA_ISA(ca_cpu_members_score);

#endif
