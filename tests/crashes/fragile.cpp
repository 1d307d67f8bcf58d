// An extension whose values crash on request. It uses the stable ABI, so one build serves every Python of a system.
//
// Fragile(action, without_gil) takes the action in each of its slots. Doomed(action) takes it as it is destroyed.
#define Py_LIMITED_API 0x03090000
#include <Python.h>

#undef NDEBUG
#include <cassert>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#ifdef _WIN32
#include <windows.h>
#else
#include <pthread.h>
#include <sys/mman.h>
#endif

#define KEPT_APART __attribute__((noipa))

struct Value {
    PyObject_HEAD
    char action[32];
    int without_gil;
};

static char *volatile null_pointer;
static void (*volatile null_function)();
static volatile int zero, used;

// The work at each level is the deepest thing on the stack, so that is where the overflow falls.
KEPT_APART static void recurse(void (*work)()) {
    volatile char room[200];  // Tiny frames would only make the walk longer.
    room[0] = 0;
    if (work) work();
    if (!zero) recurse(work);
    used = 1;
}

static void allocate() {
    void *volatile block = malloc(5000);  // too large for a thread's own cache, so it takes the heap's lock
    free(block);
}
static void build_objects() { Py_DecRef(Py_BuildValue("{s:(dd)}", "point", 0.5, 1.5)); }
static void call_python() { Py_DecRef(PyObject_CallMethod(PyImport_AddModule("__main__"), "called_from_c", nullptr)); }
KEPT_APART static void throw_error() { throw std::runtime_error("fragile"); }
KEPT_APART static void must_not_throw() noexcept { throw_error(); }

KEPT_APART static void overwrite_stack() {
    char buffer[8];
    char *volatile start = buffer;
    memset(start, 'x', 256 + zero);
    used = *start;
}

// Fills the registers that a function must preserve, so that a landing which fails to restore one shows.
KEPT_APART static void clobber_and_crash() {
#ifdef __aarch64__
    asm volatile("mov x19, 1; mov x20, 1; mov x21, 1; mov x22, 1; mov x23, 1; mov x24, 1; mov x25, 1; mov x26, 1;"
                 "mov x27, 1; mov x28, 1; fmov d8, x19; fmov d15, x19; str x19, [x19]" ::
                     : "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "d8", "d15");
#else
    asm volatile("mov $1, %%rbx; mov $1, %%r12; mov $1, %%r13; mov $1, %%r14; mov $1, %%r15; mov %%rbx, (%%rbx)" ::
                     : "rbx", "r12", "r13", "r14", "r15");
#endif
}

#ifdef _WIN32
static void give_way() { Sleep(1); }
static void on_new_thread(void (*work)()) {
    auto body = [](void *work) -> DWORD { return ((void (*)())work)(), 0; };
    WaitForSingleObject(CreateThread(nullptr, 0, body, (void *)work, 0, nullptr), INFINITE);
}
#else
static void give_way() { usleep(1000); }
static void on_new_thread(void (*work)()) {
    pthread_t thread;
    pthread_create(&thread, nullptr, [](void *work) -> void * { return ((void (*)())work)(), nullptr; }, (void *)work);
    pthread_join(thread, nullptr);
}
#endif

// A library that faults on purpose: its handler makes a page readable when it is first touched.
static char *volatile lazy_page;
#ifdef _WIN32
static void lock_page() { lazy_page = (char *)VirtualAlloc(nullptr, 1, MEM_COMMIT | MEM_RESERVE, PAGE_NOACCESS); }
static void handle_faults() {
    SetUnhandledExceptionFilter([](EXCEPTION_POINTERS *pointers) -> LONG {
        DWORD before;
        auto address = (char *)pointers->ExceptionRecord->ExceptionInformation[1];
        if (!lazy_page || address != lazy_page) return EXCEPTION_CONTINUE_SEARCH;
        VirtualProtect(lazy_page, 1, PAGE_READWRITE, &before);
        return EXCEPTION_CONTINUE_EXECUTION;
    });
}
#else
static void lock_page() { lazy_page = (char *)mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
static void handle_faults() {
    struct sigaction action = {};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int number, siginfo_t *details, void *) {
        if (lazy_page && details->si_addr == lazy_page) mprotect(lazy_page, 1, PROT_READ | PROT_WRITE);
        else signal(number, SIG_DFL);
    };
    sigaction(SIGSEGV, &action, nullptr);
}
#endif
static volatile bool is_held, is_wanted;  // a lock
static void touch_page() { lock_page(), used = *(volatile char *)lazy_page; }

KEPT_APART static void act(Value *self) {
    auto is = [self](const char *name) { return strcmp(self->action, name) == 0; };
    PyThreadState *state = self->without_gil ? PyEval_SaveThread() : nullptr;
    if (is("null")) *null_pointer = 1;
    if (is("null in libc")) used = strlen(null_pointer);
    if (is("null call")) null_function();
    if (is("registers")) clobber_and_crash();
    if (is("trap")) __builtin_trap();
    if (is("abort")) abort();
    if (is("assertion")) assert(zero);
    if (is("terminate")) must_not_throw();
    if (is("overflow")) recurse(nullptr);
    if (is("overflow in malloc")) recurse(allocate);
    if (is("overflow in the C API")) recurse(build_objects);
    if (is("overflow in Python")) recurse(call_python);
    if (is("null in the C API")) PyUnicode_FromString(null_pointer);
    if (is("null with an error set")) PyErr_SetString(PyExc_KeyError, "set"), *null_pointer = 1;
    if (is("call Python")) call_python();

    if (is("overwritten stack")) overwrite_stack();
    if (is("double free")) {
        void *volatile block = malloc(5000);
        free(block), free(block);
    }
    if (is("fatal error")) Py_FatalError("fragile");
    if (is("null on a worker")) on_new_thread([] { *null_pointer = 1; });
    if (is("abort on a worker")) on_new_thread(abort);

    if (is("lock")) for (is_wanted = true; is_held;) give_way();
    if (is("null with a lock")) {
        is_held = true;
        while (!is_wanted) give_way();
        *null_pointer = 1;
    }
    if (is("await the lock")) while (!is_held) give_way();

    if (is("handle faults")) handle_faults();
    if (is("lazy page")) touch_page();
    if (is("lazy page on a worker")) on_new_thread(touch_page);
    if (is("caught")) try { throw_error(); } catch (const std::exception &) {}
    if (state) PyEval_RestoreThread(state);
}

// The number gives each slot an address of its own, and the store after the call keeps its frame on the stack.
template <int number, typename... Rest> static PyObject *giving_text(Value *self, Rest...) {
    act(self), used = number;
    return PyUnicode_FromString("healthy");
}
template <int number, typename Result, typename... Rest> static Result giving_zero(Value *self, Rest...) {
    act(self), used = number;
    return Result();
}
// This one jumps to the function that crashes, and so leaves no frame.
static PyObject *jumping(Value *, void *) { return PyUnicode_FromString(null_pointer); }
static PyObject *function(PyObject *, Value *value) { return giving_text<0>(value); }

static PyObject *make(PyTypeObject *cls, PyObject *arguments, PyObject *) {
    const char *action;
    int without_gil = 0;
    if (!PyArg_ParseTuple(arguments, "s|p", &action, &without_gil)) return nullptr;
    auto self = (Value *)PyType_GenericAlloc(cls, 0);
    if (self) strncpy(self->action, action, sizeof self->action - 1), self->without_gil = without_gil;
    return (PyObject *)self;
}

using Object = PyObject *;
static PyGetSetDef attributes[] = {
    {"name", (getter)giving_text<1, void *>, (setter)giving_zero<2, int, Object, void *>}, {"jump", (getter)jumping}, {}};
static PyMethodDef methods[] = {{"describe", (PyCFunction)giving_text<3, Object>, METH_NOARGS}, {}};
static PyMethodDef functions[] = {{"describe", (PyCFunction)function, METH_O}, {}};
static PyType_Slot fragile_slots[] = {
    {Py_tp_new, (void *)make},
    {Py_tp_getset, attributes},
    {Py_tp_methods, methods},
    {Py_tp_repr, (void *)giving_text<4>},
    {Py_tp_iter, (void *)giving_text<5>},
    {Py_nb_add, (void *)giving_text<6, Object>},
    {Py_mp_subscript, (void *)giving_text<7, Object>},
    {Py_mp_length, (void *)giving_zero<8, Py_ssize_t>},
    {Py_tp_hash, (void *)giving_zero<9, Py_hash_t>},
    {Py_nb_bool, (void *)giving_zero<10, int>},
    {Py_sq_contains, (void *)giving_zero<11, int, Object>},
    {}};
static PyType_Slot doomed_slots[] = {{Py_tp_new, (void *)make}, {Py_tp_dealloc, (void *)giving_zero<12, void>}, {}};
static PyType_Spec fragile = {"fragile.Fragile", sizeof(Value), 0, Py_TPFLAGS_DEFAULT, fragile_slots};
static PyType_Spec doomed = {"fragile.Doomed", sizeof(Value), 0, Py_TPFLAGS_DEFAULT, doomed_slots};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "fragile", nullptr, -1, functions};

PyMODINIT_FUNC PyInit_fragile() {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddObject(module, "Fragile", PyType_FromSpec(&fragile));
    PyModule_AddObject(module, "Doomed", PyType_FromSpec(&doomed));
    return module;
}
