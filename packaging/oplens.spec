# `rpmbuild -tb oplens-VERSION.tar.gz` finds this in the release tarball. `--without java` leaves out
# the Java agent.
%bcond_without java

# A system without systemd's macros, such as Debian, can build the package too.
%{!?_unitdir:%global _unitdir /usr/lib/systemd/system}
# The JVM loads its agent by path, and libopagent is outside the linker's own folders.
%global __provides_exclude_from /libjvmti_oprofile[.]so$

Name:           oplens
Version:        0.2.0
Release:        1%{?dist}
Summary:        System-wide statistical profiler with OProfile's commands
License:        GPL-3.0-or-later AND GPL-2.0-or-later AND MIT
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  binutils-devel
BuildRequires:  clang
BuildRequires:  elfutils-debuginfod-client-devel
BuildRequires:  elfutils-devel
BuildRequires:  elfutils-libelf-devel
BuildRequires:  gcc
BuildRequires:  glibc-devel
BuildRequires:  libarchive-devel
BuildRequires:  libbpf-devel
BuildRequires:  libcurl-devel
BuildRequires:  libpfm-devel
BuildRequires:  libseccomp-devel
BuildRequires:  libtraceevent-devel
BuildRequires:  libzstd-devel
BuildRequires:  make
BuildRequires:  ncurses-devel
BuildRequires:  pkgconf-pkg-config
BuildRequires:  popt-devel
BuildRequires:  systemd-rpm-macros
BuildRequires:  uthash-devel
BuildRequires:  xxhash-devel
BuildRequires:  xz-devel
BuildRequires:  zlib-devel
%if %{with java}
BuildRequires:  java-devel
%endif

# These are loaded when first needed, so rpmbuild does not find them.
Recommends:     libarchive.so.13()(64bit)
Recommends:     libcurl.so.4()(64bit)
Recommends:     libdebuginfod.so.1()(64bit)
Recommends:     libpfm.so.4()(64bit)
Conflicts:      oprofile

%description
oplens samples every CPU through the kernel's perf events, and says which
programs, libraries, functions and call stacks the time went to. It keeps
OProfile's commands: opcontrol, operf, opreport, opannotate and the rest.

`systemctl enable --now oprofiled` starts a service that samples the whole
machine at 99 Hz, with call stacks, and keeps up to 30 days or 2 GiB of history
that only root can read.

%prep
%setup -q

%build
mkdir -p _build/rpm
cd _build/rpm
%global _configure ../../configure
%configure --docdir=%{_docdir}/%{name} --with-bpf --without-cmocka %{!?with_java:--without-jvmti} \
    %{?with_java:--with-jvmti}
%make_build

%install
%make_install -C _build/rpm systemdunitdir=%{_unitdir}
find %{buildroot} -name '*.la' -delete

%post
%{?systemd_post:%systemd_post oprofiled.service opexport.service}

%preun
%{?systemd_preun:%systemd_preun oprofiled.service opexport.service}

%postun
%{?systemd_postun_with_restart:%systemd_postun_with_restart oprofiled.service opexport.service}

%files
%license COPYING
%doc %{_docdir}/%{name}
%dir %{_sysconfdir}/oprofile
%config(noreplace) %{_sysconfdir}/oprofile/daemonrc
%{_bindir}/*
%{_datadir}/bash-completion
%{_includedir}/opagent.h
%{_libdir}/oprofile
%{_libdir}/pkgconfig/opagent.pc
%{_mandir}/man?/*
%{_unitdir}/*.service

%changelog
* Tue Dec 29 2026 oplens developers <oplens@example.org> - 0.2.0-1
- First RPM. CHANGELOG.md says what is new in this release.
