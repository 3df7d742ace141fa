# Installs Keepwell @@version into $env:KEEPWELL_INSTALL_DIR, or Programs\keepwell in LocalAppData.
& {
    $ErrorActionPreference = 'Stop'
    $ProgressPreference = 'SilentlyContinue'
    $name, $sum = if ($env:PROCESSOR_ARCHITECTURE -eq 'ARM64') {
        'windows-aarch64', '@@windows_aarch64'
    } else {
        'windows-x86_64', '@@windows_x86_64'
    }
    $folder = $env:KEEPWELL_INSTALL_DIR
    if (-not $folder) { $folder = Join-Path $env:LOCALAPPDATA 'Programs\keepwell' }
    New-Item -ItemType Directory -Force -Path $folder | Out-Null
    $new, $binary = (Join-Path $folder 'keepwell.new'), (Join-Path $folder 'keepwell.exe')
    Invoke-WebRequest -UseBasicParsing -Uri "@@url/keepwell-$name.exe" -OutFile $new
    if ((Get-FileHash -Algorithm SHA256 -LiteralPath $new).Hash -ne $sum) {
        Remove-Item -LiteralPath $new
        throw 'The download does not match its checksum.'
    }
    # A program that is running can be renamed, but not replaced.
    if (Test-Path -LiteralPath $binary) { Move-Item -Force -LiteralPath $binary "$binary.old" }
    Move-Item -LiteralPath $new $binary
    if (($env:PATH -split ';') -notcontains $folder) { Write-Output "Add $folder to your PATH." }
    Write-Output 'Next: keepwell init'
}
