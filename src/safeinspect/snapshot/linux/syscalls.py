"""Linux system calls by what they do, each as `name:x86-64 number:arm64 number`; arm64 lacks the older ones."""

from __future__ import annotations

import os
import sys

_MACHINES = ("x86_64", "aarch64")
MACHINE = os.uname().machine
SUPPORTED = sys.platform == "linux" and MACHINE in _MACHINES and sys.maxsize > 2**32


def _table(text: str) -> dict[str, int]:
    column = 1 + _MACHINES.index(MACHINE) if SUPPORTED else 1
    return {fields[0]: int(fields[column]) for fields in (word.split(":") for word in text.split()) if fields[column]}


HARMLESS = _table("""
    brk:12:214 munmap:11:215 mremap:25:216 mprotect:10:226 mincore:27:232 msync:26:227 mlock:149:228 munlock:150:229
    membarrier:324:283 get_mempolicy:239:236 set_mempolicy:238:237 mbind:237:235 rt_sigaction:13:134
    rt_sigprocmask:14:135 rt_sigreturn:15:139 rt_sigsuspend:130:133 rt_sigtimedwait:128:137 sigaltstack:131:132
    pause:34: restart_syscall:219:128 alarm:37: setitimer:38:103 sched_yield:24:124
    sched_getaffinity:204:123 sched_getparam:143:121 sched_getscheduler:145:120
    sched_get_priority_max:146:125 sched_get_priority_min:147:126 getcpu:309:168 getpriority:140:141 nanosleep:35:101
    clock_nanosleep:230:115 clock_getres:229:114 gettimeofday:96:169 time:201: getpid:39:172 gettid:186:178
    getppid:110:173 getuid:102:174 geteuid:107:175 getgid:104:176 getegid:108:177 getgroups:115:158 getresuid:118:148
    getresgid:120:150 getpgid:121:155 getpgrp:111: getsid:124:156 getrlimit:97:163 capget:125:90 uname:63:160
    sysinfo:99:179 getrandom:318:278 futex:202:98 set_robust_list:273:99 rseq:334:293 set_tid_address:218:96
    prctl:157:167 arch_prctl:158: exit:60:93 exit_group:231:94 stat:4: lstat:6: statfs:137:43 access:21:
    faccessat:269:48 faccessat2:439:439 readlink:89: readlinkat:267:78 getxattr:191:8 lgetxattr:192:9 listxattr:194:11
    llistxattr:195:12 getcwd:79:17 chdir:80:49 umask:95:166 fadvise64:221:223 pipe:22: pipe2:293:59 eventfd2:290:19
    epoll_create1:291:20
""")
READS = _table("""
    read:0:63 readv:19:65 pread64:17:67 preadv:295:69 preadv2:327:286 lseek:8:62 getdents64:217:61 fstat:5:80
    newfstatat:262:79 statx:332:291 fstatfs:138:44 recvmsg:47:212
""")
WRITES = _table("""
    write:1:64 writev:20:66 pwrite64:18:68 pwritev:296:70 pwritev2:328:287 ftruncate:77:46 fsync:74:82 fdatasync:75:83
    dup:32:23 dup2:33: dup3:292:24 epoll_ctl:233:21 epoll_wait:232: epoll_pwait:281:22
""")
SOCKETS = _table("""
    socket:41:198 socketpair:53:199 connect:42:203 accept:43:202 accept4:288:242 bind:49:200 listen:50:201
    shutdown:48:210 sendto:44:206 sendmsg:46:211 sendmmsg:307:269 recvfrom:45:207 recvmmsg:299:243
    getsockname:51:204 getpeername:52:205 getsockopt:55:209 setsockopt:54:208 select:23: pselect6:270:72
""")
FILE_CHANGES = _table("""
    open:2: openat:257:56 creat:85: mkdir:83: mkdirat:258:34 rmdir:84: unlink:87: unlinkat:263:35 rename:82:
    renameat:264:38 renameat2:316:276 link:86: linkat:265:37 symlink:88: symlinkat:266:36 mknod:133: mknodat:259:33
    truncate:76:45 fallocate:285:47 chmod:90: fchmod:91:52 fchmodat:268:53 chown:92: fchown:93:55 lchown:94:
    fchownat:260:54 utime:132: utimes:235: utimensat:280:88 sendfile:40:71 copy_file_range:326:285
""")
LOCKS = _table("fcntl:72:25 flock:73:32")
PROCESSES = _table("clone:56:220 fork:57: vfork:58: execve:59:221 execveat:322:281")
SIGNALS = _table("kill:62:129 tkill:200:130 tgkill:234:131 pidfd_send_signal:424:424")
WAITS = _table("wait4:61:260 waitid:247:95")
PROCESS_STATE = _table("getitimer:36:102 getrusage:98:165 times:100:153 clock_gettime:228:113")
SHARED_MEMORY = _table("mmap:9:222 madvise:28:233 shmat:30:196 shmget:29:194 semop:65:193")
OTHERS = _table("""
    close:3:57 ioctl:16:29 poll:7: ppoll:271:73 prlimit64:302:261 clone3:435:435 openat2:437:437
    sched_setaffinity:203:122 memfd_create:319:279
""")

ALL = {
    **HARMLESS,
    **READS,
    **WRITES,
    **SOCKETS,
    **FILE_CHANGES,
    **LOCKS,
    **PROCESSES,
    **SIGNALS,
    **WAITS,
    **PROCESS_STATE,
    **SHARED_MEMORY,
    **OTHERS,
}
