class Keepwell < Formula
  desc "@@summary"
  homepage "@@homepage"
  version "@@version"
  license "MIT"

  on_macos do
    on_arm do
      url "@@url/keepwell-macos-aarch64"
      sha256 "@@macos_aarch64"
    end
    on_intel do
      url "@@url/keepwell-macos-x86_64"
      sha256 "@@macos_x86_64"
    end
  end

  on_linux do
    on_arm do
      url "@@url/keepwell-linux-aarch64"
      sha256 "@@linux_aarch64"
    end
    on_intel do
      url "@@url/keepwell-linux-x86_64"
      sha256 "@@linux_x86_64"
    end
  end

  def install
    bin.install Dir["keepwell-*"].first => "keepwell"
    chmod 0755, bin/"keepwell"
    system bin/"keepwell", "man", man1
  end

  test do
    system bin/"keepwell", "demo"
  end
end
